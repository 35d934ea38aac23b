# @package _global_
presets:
  preset: "the authors, in their later GCA"
framework: {epochs: 2000, lr: 0.1, tau: 0.3, head: 64}
encoder: {hidden: [512, 256], activation: relu}
augmentation: {drop: [0.3, 0.5], mask: [0.1, 0.1]}
