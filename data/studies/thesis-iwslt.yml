# For a GPU cluster; not run for this book. The vocabulary is BPE, where the thesis's is words.
description: The settings of Kunani's thesis, Table B.1 (150 runs on IWSLT and WMT14) and Section 4.4 (125 on IWSLT).
device: cuda
settings:
  corpus: iwslt17
  lr_factor: 1
  width: 512
  depth: 6
  head_size: 64
  batch_tokens: 1500
  warmup: 4000
  vocabulary: 16000
designs:
  - grid: {seed: [0, 1, 2], dropout: [0.1, 0], samples: 160000}
    one_at_a_time:
      samples: [10000, 20000, 40000, 80000]
      lr_factor: [0.25, 0.375, 0.5, 0.75]
      depth: [2, 3, 4, 5]
  - grid: {seed: [0, 1, 2], dropout: [0.1, 0], samples: 1280000, corpus: wmt14, vocabulary: 32000}
    one_at_a_time:
      samples: [160000, 320000, 640000]
      lr_factor: [0.25, 0.375, 0.5, 0.75]
      depth: [2, 3, 4, 5]
  - grid:
      samples: [40000, 80000, 120000, 160000, 200000]
      lr_factor: [0.5, 0.75, 1, 1.5, 2]
      depth: [4, 5, 6, 7, 8]
