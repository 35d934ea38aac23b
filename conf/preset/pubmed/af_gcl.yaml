# @package _global_
presets:
  preset: "the authors, in their later SP-GCL"
dataset: {normalize: rows}
framework: {epochs: 500, lr: 9e-4, weight_decay: 1e-4, seeds: 256, pool: 800, hops: 2, positives: 4, negatives: 100}
encoder: {hidden: 1024, dropout: 0.5, norm: batch}
