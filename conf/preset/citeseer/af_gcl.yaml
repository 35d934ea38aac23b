# @package _global_
presets:
  preset: "the authors, in their later SP-GCL"
dataset: {normalize: none}
framework: {epochs: 600, lr: 9e-4, weight_decay: 1e-5, seeds: 128, pool: 256, hops: 2, positives: 5, negatives: 200}
encoder: {hidden: 1024, dropout: 0.5}
