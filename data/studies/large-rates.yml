description: Learning rates that are too large, for Simpson's paradox. 30 runs.
keep_weights: final
settings:
  corpus: multi30k
  depth: [1, 2, 3]
  samples: [2000, 3200, 5000, 8000, 12800]
  lr_factor: [3, 4]
  width: 64
