"""Recorded runs, in memory and in HDF5."""
