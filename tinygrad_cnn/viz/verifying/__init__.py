"""`viz.check` and `Trace.check`: is this backward right? `autograd/verifying/` does the numbers."""
