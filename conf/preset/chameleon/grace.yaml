# @package _global_
presets:
  preset: "the nearest graph, cora; no self-loops, chosen on validation"
framework: {epochs: 200, lr: 5e-4, tau: 0.4}
encoder: {hidden: [256, 128], activation: relu, self_loops: false}
augmentation: {drop: [0.2, 0.4], mask: [0.3, 0.4]}
