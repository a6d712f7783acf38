"""The checks that one training step can decide. Traces and watches both run them."""
