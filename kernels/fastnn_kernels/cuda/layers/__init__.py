"""Training a multilayer perceptron on a GPU, with the units, losses and optimisers of the CPU's layers."""
