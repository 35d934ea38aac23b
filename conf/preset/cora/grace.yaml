# @package _global_
presets:
  preset: "DGL's example, for the public split"
framework: {epochs: 400, lr: 5e-4, tau: 0.4}
encoder: {hidden: [512, 256], activation: relu}
augmentation: {drop: [0.3, 0.4], mask: [0.3, 0.4]}
