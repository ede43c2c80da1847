"""Kernels that measure and make spike trains. Times are float64 ms throughout."""
