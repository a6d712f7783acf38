"""Vectors of floats in registers, and the tiles of products that are made of them."""
