# @package _global_
presets:
  preset: "the authors"
framework: {lr: 1e-4}
augmentation: {drop: [0.4, 0.1], mask: [0.1, 0.2]}
