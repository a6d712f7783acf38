"""Export to ONNX, the format that runtimes for browsers, phones and servers read.

`exporting` runs the model, `recording` lists its ops, `table` translates each into a `graph`,
`merging` compares several runs, and `writing` makes the file.
"""

from tinygrad_cnn.onnx.exporting import export

__all__ = ["export"]
