"""Running unedited PyTorch programs on this package. Nothing here acts until it is called."""
