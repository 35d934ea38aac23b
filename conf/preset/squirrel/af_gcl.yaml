# @package _global_
defaults: [/preset/shared/no_self_loops, _self_]
presets:
  preset: "the authors, in their later SP-GCL; no self-loops, chosen on validation"
dataset: {normalize: rows}
framework: {epochs: 700, lr: 8e-4, weight_decay: 1e-5, seeds: 128, pool: 256, hops: 3, positives: 5, negatives: 100}
encoder: {hidden: 1024, dropout: 0.3, norm: batch}
