"""Simulating on a GPU. The host builds the network as for one thread, and its arrays are mirrored on the device."""
