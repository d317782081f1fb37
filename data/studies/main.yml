description: The two grids of Yang et al., scaled down to Multi30k. 360 runs.
keep_weights: final
settings:
  corpus: multi30k
  samples: [2000, 3200, 5000, 8000, 12800]
  lr_factor: [0.125, 0.25, 0.375, 0.5, 0.75, 1, 1.5, 2]
  width: 64
  depth: 2
designs:
  - spectra: all  # the 40 core runs, which both grids share
  - grid: {depth: [1, 3, 4, 5]}
  - grid: {width: [32, 48, 96, 128]}
