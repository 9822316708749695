"""Intensity corrections before a network, and mask clean-up after it."""
