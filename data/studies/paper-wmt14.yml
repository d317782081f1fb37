# For a GPU cluster; not run for this book. The vocabulary is BPE, where the paper's is words.
description: The settings of Yang et al. on WMT14. 360 runs, and 50 with rates that are too large.
device: cuda
settings:
  corpus: wmt14
  samples: [160000, 320000, 640000, 1280000, 2560000]
  lr_factor: [0.0625, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 1]
  width: 512
  depth: 6
  head_size: 64
  batch_tokens: 1500
  warmup: 4000
  vocabulary: 32000
designs:
  - spectra: all
  - grid: {depth: [4, 5, 7, 8]}
  - grid: {width: [256, 384, 768, 1024]}
  - grid: {lr_factor: [1.5, 2], depth: [4, 5, 6, 7, 8]}
