# @package _global_
defaults: [/preset/shared/no_self_loops, _self_]
presets:
  preset: "the authors, in their later SP-GCL; no self-loops, chosen on validation"
dataset: {normalize: rows}
framework: {epochs: 600, lr: 1e-3, weight_decay: 1e-5, seeds: 128, pool: 1024, hops: 3, positives: 5, negatives: 100}
encoder: {hidden: 1024, dropout: 0.2, norm: batch}
