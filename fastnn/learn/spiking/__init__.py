"""Spiking networks that are trained through time with surrogate gradients."""
