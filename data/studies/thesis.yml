description: The design of Kunani's Table B.1, scaled down. 156 runs, of which main and seeds have 31.
keep_weights: final
settings:
  samples: 5000
  lr_factor: 0.75
  width: 64
  depth: 2
designs:
  - grid:
      seed: [0, 1, 2]
      corpus: [multi30k, tatoeba]
      dropout: [0, 0.1]
    one_at_a_time:
      samples: [2000, 3200, 8000, 12800]
      lr_factor: [0.25, 0.375, 0.5, 1]
      depth: [1, 3, 4, 5]
