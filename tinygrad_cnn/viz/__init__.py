"""Pictures of backpropagation.

`tracing` is the way in. It is built on `recording`, `telling`, `drawing`, `explaining` and
`exploring`, in that order. `style` and `heatmaps` make the labels of every graph, and `rendering`
runs Graphviz. `summary`, `maps` and `attribution` look at a model's layers, through `probe`.
`watching` follows a whole run, and shares `checks` with traces. `verifying` tests a backward
against measured slopes.
"""

from tinygrad_cnn.viz.attribution import grad_cam, saliency
from tinygrad_cnn.viz.confusion import confusion_matrix
from tinygrad_cnn.viz.dot import make_dot
from tinygrad_cnn.viz.maps import feature_maps, kernels
from tinygrad_cnn.viz.rendering import render
from tinygrad_cnn.viz.summary import summary
from tinygrad_cnn.viz.tracing import Trace, trace
from tinygrad_cnn.viz.verifying.report import Report, check
from tinygrad_cnn.viz.watching.watch import Watch, compare, watch

__all__ = [
    "Report",
    "Trace",
    "Watch",
    "check",
    "compare",
    "confusion_matrix",
    "feature_maps",
    "grad_cam",
    "kernels",
    "make_dot",
    "render",
    "saliency",
    "summary",
    "trace",
    "watch",
]
