description: All of Tatoeba, as large as the paper's smallest sample, at widths up to the paper's. 13 runs.
settings:
  corpus: tatoeba
  samples: all
  epochs: 10
  depth: 2
  seed: 3
designs:
  - grid: {width: [64, 128, 256], lr_factor: [0.25, 1], weight_decay: [0, 0.1]}
    spectra: all
  - grid: {width: 512, lr_factor: 0.5}
    spectra: all
