"""Arrays in, arrays out. Nothing here knows of gradients."""
