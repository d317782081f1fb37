description: The 40 core runs of main with three seeds. 120 runs, of which main has 40.
keep_weights: final
settings:
  corpus: multi30k
  samples: [2000, 3200, 5000, 8000, 12800]
  lr_factor: [0.125, 0.25, 0.375, 0.5, 0.75, 1, 1.5, 2]
  width: 64
  depth: 2
designs:
  - grid: {seed: 0}
    spectra: all  # as in main, so that either study can be run first
  - grid: {seed: [1, 2]}
