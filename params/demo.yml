# Every step in minutes, with no download. It shows how the methods work, not how well.
extends: cpu

preprocessing:
  n4_spacing_mm: 7.0

cnn3d:
  spacing_mm: [3.0, 2.0, 2.0]
  shape: [24, 48, 48]
  training:
    learning_rate: 5.0e-4
    epochs: 25

cnn2d:
  spacing_mm: 1.5
  size_px: 64
  encoder_weights: none
  batch_size: 8
  training:
    learning_rate: 1.0e-3
    epochs: 11
    cosine_decay: true

correspondence:
  ray_components: [1, 2, 4]

asm:
  cluster_size: [5, 9]            # there are only 12 training phantoms

patchwise:
  folds: 2
  held_out_fraction: 0.3
  spacing_mm: [3.0, 2.5, 2.5]
  patch: [16, 24, 24]
  stride: [4, 8, 8]
  crop_px: 48
  network:
    filters: [16, 32, 64]
    sampling:
      steps: 30
    training:
      epochs: 7
  refiner:
    method2_filters: [16, 32, 48]
    training:
      learning_rate: 3.0e-3
      epochs: 4

segmenter:
  folds: 2
  encoder_weights: none
  recipe:
    views:
      wide_mm: 2.2
      size_px: 64
    network:
      blocks: [1, 1]
    sampling:
      slices: 8
      steps: 50
      wide_fraction: 0.3
    distortions:                  # there is no time to learn strong ones
      coil: 0
      contrast: 0.1
      blur_px: 0
      noise: 0
    fine_tuning:
      encoder_rate: 1
    training:
      learning_rate: 1.5e-3
      epochs: 14
  limits:                         # so small a network is never very sure
    mirror: 0.07
    unsure: 0.2

ablations:
  cnn3d:
    spacing_mm: [4.5, 4.0, 4.0]
    shape: [16, 24, 24]
    cross_entropy_rates: [1.5e-3, 5.0e-4] # higher than the thesis's, for so few steps
    dice_rates: [1.5e-4, 5.0e-4]
    epochs: 7
    longer_epochs: 10
    wide_epochs: 7
  reconstruction:
    alpha_radii_mm: [10, 25, 250]
  patchwise:
    averaged_thresholds: [0.3, 0.5]
  split:
    most_rotations: 1
