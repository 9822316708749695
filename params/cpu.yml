# The sources' recipes and millimetres on coarser voxels, for a machine without a GPU.
extends: paper

cnn3d:
  spacing_mm: [3.0, 1.25, 1.25]
  shape: [32, 96, 96]

cnn2d:
  spacing_mm: 1.0
  size_px: 128

patchwise:
  spacing_mm: [3.0, 1.25, 1.25]
  patch: [16, 48, 48]
  stride: [4, 16, 16]
  crop_px: 96
  network:
    filters: [16, 32, 64, 96]
    sampling:
      steps: 44
    training:
      epochs: 30
  refiner:
    method2_filters: [16, 32, 48, 64]

ablations:
  cnn3d:
    spacing_mm: [3.0, 1.75, 1.75]
    shape: [32, 64, 64]
