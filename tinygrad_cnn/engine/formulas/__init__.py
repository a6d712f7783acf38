"""The third reading of an op: run on Symbols, a forward or a rule writes its own formula."""
