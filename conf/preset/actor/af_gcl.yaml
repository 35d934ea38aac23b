# @package _global_
presets:
  preset: "the authors, in their later SP-GCL"
dataset: {normalize: rows}
framework: {epochs: 500, lr: 1e-3, weight_decay: 0, seeds: 128, pool: 700, hops: 3, positives: 10, negatives: 100}
encoder: {hidden: 1024, dropout: 0.5, norm: batch}
