settings: {corpus: toy, samples: 100, width: 16, depth: 1, epochs: 1}
