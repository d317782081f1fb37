description: Five sample sizes, each trained for about as many steps. 30 runs.
settings:
  corpus: multi30k
  seed: [3, 4, 5]
  lr_factor: [0.5, 1]
  width: 64
  depth: 2
designs:
  - grid: {samples: 2000, epochs: 64}
  - grid: {samples: 3200, epochs: 40}
  - grid: {samples: 5000, epochs: 26}
  - grid: {samples: 8000, epochs: 16}
  - grid: {samples: 12800, epochs: 10}
