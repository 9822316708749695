"""Plots: each function takes data and returns a Matplotlib Figure."""
