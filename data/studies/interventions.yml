description: Weight decay, initial scale and Muon, which move the norm apart from the quality. 144 runs.
settings:
  corpus: multi30k
  samples: 5000
  width: 64
  depth: 2
designs:
  - grid: {seed: [3, 4, 5], lr_factor: [0.5, 0.25, 1], optimizer: [adam, muon], weight_decay: [0, 0.3, 0.1, 1]}
    spectra: all
  - grid: {seed: [3, 4, 5], lr_factor: [0.5, 0.25, 1], init_scale: [0.3, 2], weight_decay: [0, 0.3, 0.1, 1]}
    spectra: all
