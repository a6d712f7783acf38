"""The names of ops that several parts of `viz` treat alike."""

POOLS = {"max_pool2d": "maximum", "min_pool2d": "minimum", "avg_pool2d": "mean"}  # of each window
NORMS = ("batch_norm", "group_norm", "instance_norm", "layer_norm")  # by their input's statistics
REARRANGES = ("reshape", "permute", "transpose")
