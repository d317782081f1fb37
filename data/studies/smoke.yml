description: Four short runs on the toy grammar, to see that everything works. Never a source of findings.
settings:
  corpus: toy
  samples: [600, 1200]
  lr_factor: [0.25, 1]
  width: 32
  depth: 1
  epochs: 3
  batch_tokens: 200
  warmup: 50
  vocabulary: 300
