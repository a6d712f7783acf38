"""`python -m tinygrad_cnn train.py` runs a PyTorch script on this package."""

from tinygrad_cnn.launcher.command import main

if __name__ == "__main__":
    main()
