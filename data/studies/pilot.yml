description: Twelve of the core runs of main, on Multi30k.
keep_weights: final
designs:
  - grid:
      samples: [2000, 3200, 8000]
      lr_factor: [0.125, 0.5, 1, 2]
    spectra: all
