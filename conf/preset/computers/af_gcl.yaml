# @package _global_
presets:
  preset: "the authors, in their later SP-GCL"
dataset: {normalize: rows}
framework: {epochs: 500, lr: 8e-4, weight_decay: 1e-4, seeds: 128, pool: 1024, hops: 2, positives: 5, negatives: 100}
encoder: {hidden: 1536, dropout: 0.15, norm: batch}
