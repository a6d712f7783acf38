"""Formulas for an output that lacks their signs, as a pipe on Windows does."""

import re
import sys
from unicodedata import normalize

_SPELLINGS = {
    **{" × ": " * ", "(×": "(*", "×": "x", "·": "*", "⊙": "*", "⋆": "conv", "−": "-", "–": "-"},
    **{"∂": "d", "‖": "||", "√": "sqrt ", "Σ": "sum", "Π": "prod", "σ": "sigma", "Φ": "Phi"},
    **{"≤": "<=", "≥": ">=", "≠": "!=", "→": "->", "←": "<-", "…": "...", "─": "-", "′": "'"},
    **{"ᵀ": ".T", "½": "(1/2)", "\N{COMBINING CIRCUMFLEX ACCENT}": "_hat"},
}


def legible(text: str) -> str:
    """`text` in a form that `print` can write: ∂L/∂t₁ = 2·v² may become dL/dt_1 = 2*v^2.

    It is unchanged if the encoding of `sys.stdout` is one of Unicode's.
    """
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if encoding.lower().startswith("utf"):
        return text
    text = re.sub("[⁻⁰¹²³⁴-⁹ⁿˣ]+", lambda run: "^" + normalize("NFKC", run[0]), text)
    text = re.sub("[₀-₉]+", lambda run: "_" + normalize("NFKC", run[0]), text)
    for sign, spelling in _SPELLINGS.items():
        text = text.replace(sign, spelling)
    return text.encode(encoding, "backslashreplace").decode(encoding)
