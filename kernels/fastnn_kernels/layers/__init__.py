"""Layers of units that learn: products, activations, losses and optimisers, and the passes that are made of them.

Each sum is one chain of additions in a fixed order, however the work is tiled or shared, so no result depends on the
number of threads.
"""
