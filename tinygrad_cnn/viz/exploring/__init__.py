"""The explorer: one HTML file, with a graph, the numbers behind it and a script."""
