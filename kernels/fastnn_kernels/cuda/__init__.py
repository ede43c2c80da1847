"""Kernels for NVIDIA GPUs. Only `target` imports numba.cuda, and nothing here is imported until a GPU is asked for."""
