"""Volumes with their geometry, cohorts, splits and phantoms."""
