# @package _global_
presets:
  preset: "the authors"
framework: {epochs: 1500, lr: 1e-3, tau: 0.7}
encoder: {hidden: [512, 256], activation: relu}
augmentation: {drop: [0.4, 0.1], mask: [0.0, 0.2]}
