"""Is a backward right, and if not, why not? `gradcheck` and `viz.check` both ask here.

A `subject` is the code under test. `slopes` measures its true gradient, `mistakes` looks for the
change that would make the backward agree, and `verdicts` puts the two together.
"""
