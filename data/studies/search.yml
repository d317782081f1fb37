description: A random search over seven settings, which tests the frozen predictors. 96 runs.
settings:
  corpus: multi30k
designs:
  - random:
      runs: 96
      seed: 1
      settings:
        samples: {log_uniform: [2000, 12800]}
        lr_factor: {log_uniform: [0.125, 3]}
        width: [32, 48, 64, 96]
        depth: [1, 2, 3, 4]
        dropout: [0, 0.1, 0.2]
        weight_decay: [0, {log_uniform: [0.03, 1]}]
        optimizer: [adam, adam, adam, muon]
