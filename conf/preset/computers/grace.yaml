# @package _global_
presets:
  preset: "the authors, in their later GCA"
framework: {epochs: 2000, lr: 0.01, tau: 0.2}
encoder: {hidden: [256, 128], activation: relu}
augmentation: {drop: [0.6, 0.3], mask: [0.2, 0.3]}
