"""`watch`: follow a whole training run, and say why it does not learn."""
