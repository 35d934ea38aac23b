# @package _global_
presets:
  preset: "the authors, in their later SP-GCL"
dataset: {normalize: none}
framework: {epochs: 500, lr: 1e-3, weight_decay: 1e-4, seeds: 256, pool: 256, hops: 2, positives: 5, negatives: 100}
encoder: {hidden: 1024, dropout: 0.3}
