# Every parameter, at the sources' values. § numbers are the thesis's, except under `patchwise`.
# "ours" marks a value that the source does not give; docs/departures.md has the reasons.
# Sizes and spacings read (slice, row, column).

seed: 0

phantoms:
  count: 20

split:                            # §3.1: 36/9/15 of 60 scans
  rotations: 4                    # a quarter is tested
  rotation: 0                     # which quarter
  validation_fraction: 0.2        # of the rest, §3.4.2

preprocessing:
  n4_spacing_mm: 5.0              # ours: the grid that the field is fitted on
  n4_iterations: [50, 50, 50, 50] # SimpleITK's default, §3.3.1
  mask_sigma_fraction: 0.1        # §3.3.1
  mask_closing_radius_mm: 5.0     # §3.3.1 gives 5, without a unit
  histogram:                      # §3.3.2
    percentiles: [2, 99.5]
    valley_percentiles: [30, 70]
    bins: 256                     # ours
    smoothing_window: 19
    smoothing_order: 5
  standard_range: [0, 255]        # §3.3.2
  valley_tolerance: 0.1           # ours: a valley further than this share of the range from the usual one is ignored

cnn3d:
  spacing_mm: [3.0, 0.3125, 0.3125] # §3.1
  shape: [32, 512, 512]           # §3.1 has 24 slices, which would cut large glands
  filters: 8                      # §3.4.4
  depth: 4                        # §3.4.1
  batch_norm: false               # §4.2
  batch_size: 1                   # §3.4.2
  threshold: 0.5                  # ours
  training:
    loss: dice                    # §3.4.4
    learning_rate: 1.0e-4         # §3.4.4
    epochs: 50                    # §3.4.3
    patience: 25                  # §3.4.3
    min_delta: 0.01               # §3.4.3

cnn2d:
  spacing_mm: 0.3125              # §3.1
  size_px: 512                    # §3.1
  encoder_weights: imagenet       # §3.6.2; or a .safetensors file, or none
  training_slices_per_third: 2    # §3.6.1
  validation_slices_per_third: 1  # §3.6.1
  batch_size: 4                   # §3.6.2
  threshold: 0.5                  # ours
  augmentation:                   # §3.6.1
    rotation_deg: 20
    shift_fraction: 0.2
    zoom: 0
    flip: true
  training:
    loss: cross_entropy           # §3.6.2
    learning_rate: 1.5e-4         # ours: Adam's default of 1.0e-3 did worse on the validation cases
    epochs: 50                    # ours: as for the 3D network
    patience: 25                  # §3.6.2
    min_delta: 0.01               # §3.6.2

correspondence:                   # §3.5.1
  spacing_mm: 0.5
  alpha_radius_mm: 25             # α = 50 voxels
  mesh_points: 3000               # ours: surface points that are triangulated
  ray_components: [1, 2, 4, 8]    # 386 directions

asm:
  alignment: angles               # §3.5.2; or procrustes
  variance_kept: 0.98             # §3.5.2
  normal_neighbours: 20           # ours
  profile_half_length: 16         # ours: k of §3.5.3, in samples
  profile_scales: [1, 0.5, 0.25]  # §3.5.3: models are fitted at each
  cluster_size: [5, 20]           # §3.5.3
  shrinkage: 0.1                  # ours
  # DGL-30 of §4.2. DGL-1 is search_scales [1, 0.5, 0.25] with 1 iteration; GL-3 is grey with 3.
  profile: derivative             # or grey
  search_scales: [1]
  iterations: 30                  # per scale
  search_steps: 12                # ours: n_s of §3.5.4, in samples
  outlier_factor: 2.5             # §3.5.4
  outlier_neighbours: 50          # §3.5.4
  limit_sd: 3                     # §3.5.4

reconstruction:                   # §3.5.5
  spacing_mm: 0.5
  alpha_radius_mm: 15             # α = 30 voxels
  rays_per_slice: 512             # 256 lines, both ways
  closing_radius_mm: 2            # 4 voxels

patchwise:
  folds: 10                       # paper §3
  held_out_fraction: 0.2          # ours: training cases kept from the patch network, for the refiners
  spacing_mm: [1.5, 0.625, 0.625] # paper §3
  patch: [32, 96, 96]             # paper §2
  stride: [8, 32, 32]             # paper §2
  overlap: sum                    # paper §2; or mean, or gaussian
  thresholds: [0.1, 0.2, 0.3, 0.4] # paper Tables 1 and 2
  crop_px: 192                    # paper §2.2
  prior_edges_mm: [12.5, 18.75, 25, 31.25, 37.5, 43.75, 50, 56.25] # paper §2.3: 20, 30 … 90 pixels
  prior_threshold: 0.3            # ours: makes the coarse mask that places the prior
  network:                        # ours, all of it
    filters: [16, 32, 64, 128, 128]
    batch_norm: true
    sampling:
      batch_size: 4
      steps: 250                  # per epoch
      gland_fraction: 0.7
      rotation_deg: 10
      zoom: 0.2
      contrast: 0.3
    training:
      loss: dice_and_cross_entropy
      learning_rate: 3.0e-3
      epochs: 40
      cosine_decay: true
  refiner:                        # ours, but for the channels
    channels: P+S+T               # paper Table 3; or P, or P+S
    use_training_maps: true       # also learn from the maps of the patch network's own training cases
    method1_filters: [16, 16, 16, 16]
    method2_filters: [16, 32, 48, 64, 64]
    batch_size: 8
    augmentation:
      rotation_deg: 10
      shift_fraction: 0.05
      zoom: 0.2
      flip: true
    training:
      loss: dice_and_cross_entropy
      learning_rate: 1.0e-3
      epochs: 12
      cosine_decay: true

segmenter:                        # ours, all of it: notebook 09
  folds: 5
  second_cohort: null             # a folder; its scans test the folds' models, and help to train the final one
  encoder_weights: imagenet       # or a .safetensors file, or none
  recipe:
    views:
      wide_mm: 1.4                # pixels of the pass that finds the gland
      size_px: 128                # the close passes fit the gland and its margin into this
      margin_mm: 18
    network:
      blocks: [3, 4, 6]           # of the ResNet-34's stages
      across_slices: true
    sampling:
      slices: 12                  # neighbouring slices in a step
      steps: 200                  # per epoch
      wide_fraction: 0.2
    distortions:                  # 0 turns one off
      rotation_deg: 15
      zoom: 0.2
      tilt_deg: 12                # about the left–right axis, with a stretch from head to foot
      elastic_mm: 1.5
      shading: 0.25               # spread of a smooth field's logarithm
      coil: 4                     # the most that a simulated endorectal coil adds to the gain
      contrast: 0.25              # spread of the log slopes of a random intensity curve
      blur_px: 1.3
      noise: 0.2                  # as a share of the local mean
    fine_tuning:
      encoder_rate: 0.25          # times the learning rate
      centre_gradients: true
    training:
      loss: dice_and_cross_entropy
      learning_rate: 6.0e-4
      epochs: 40
      cosine_decay: true
  limits:                         # above any of these, a mask is flagged
    shape_mm: 1.5
    mirror: 0.045
    unsure: 0.08

guided_search:                    # ours: the ASM search that also uses a network's probabilities
  weight_per_mm: 0.3

ablations:                        # --main-only leaves them out
  cnn3d:                          # the rest is as under `cnn3d` above
    spacing_mm: [3.0, 0.3125, 0.3125] # one grid for every set-up
    shape: [32, 512, 512]
    cross_entropy_rates: [1.0e-3, 1.0e-4] # Table 4.3, set-ups 1 and 2
    dice_rates: [1.0e-5, 1.0e-4]  # set-ups 3 and 4
    epochs: 50                    # §3.4.3
    longer_epochs: 100            # Fig. 3.14
    wide_filters: 12              # Table 4.5
    wide_epochs: 150              # Fig. 4.5
  reconstruction:
    alpha_radii_mm: [5, 10, 15, 25, 50, 250] # ours: the sweep behind Fig. 4.3
  patchwise:
    averaged_thresholds: [0.3, 0.4, 0.5, 0.6, 0.7] # ours: for the mean and Gaussian maps, which run higher
  split:
    most_rotations: 4             # of `split.rotations`; with all, every case is tested once
