# @package _global_
presets:
  preset: "the authors"
framework: {epochs: 200, lr: 1e-3, tau: 0.9}
encoder: {hidden: [512, 256], activation: prelu}
augmentation: {drop: [0.2, 0.0], mask: [0.3, 0.2]}
