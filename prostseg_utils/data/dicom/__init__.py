"""DICOM: finding its files, choosing a series, stacking its slices, and writing a SEG."""
