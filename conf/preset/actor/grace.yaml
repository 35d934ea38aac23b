# @package _global_
presets:
  preset: "the authors' for the nearest graph, cora"
framework: {epochs: 200, lr: 5e-4, tau: 0.4}
encoder: {hidden: [256, 128], activation: relu}
augmentation: {drop: [0.2, 0.4], mask: [0.3, 0.4]}
