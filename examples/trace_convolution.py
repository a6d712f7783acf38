"""Draw backpropagation through a 3×3 image and a 2×2 kernel, and a worksheet to do it by hand."""

import argparse
from pathlib import Path

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import viz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("outputs"), help="folder for the pictures")
out = parser.parse_args().out

x = torch.tensor([[[[1.0, 2, 0], [0, 1, 3], [2, 1, 1]]]], requires_grad=True)
k = torch.tensor([[[[1.0, 0], [-1, 2]]]], requires_grad=True)

with viz.trace() as t:
    y = F.conv2d(x, k)
    L = (y**2).sum()
    L.backward()

print(t, t.explain(k, (0, 0, 0, 0)), sep="\n\n")
for path in (
    t.save(out / "trace_convolution.png"),
    t.save(out / "trace_convolution_worksheet.png", worksheet=True),
    t.save(out / "trace_convolution.html"),
):
    print("Wrote", path)
