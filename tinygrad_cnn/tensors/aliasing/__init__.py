"""Tensors that share memory: views, in-place edits, saved values, and the order in memory."""
