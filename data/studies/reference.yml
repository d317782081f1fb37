description: One model on all of Multi30k. Its initial and final weights are in data/reference.
keep_weights: final
settings:
  corpus: multi30k
  samples: all
  lr_factor: 0.5
  width: 96
  depth: 2
designs:
  - spectra: all
