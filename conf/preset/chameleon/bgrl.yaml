# @package _global_
presets:
  preset: "the nearest graph, computers; no self-loops, chosen on validation"
framework: {lr: 5e-4}
augmentation: {drop: [0.5, 0.4], mask: [0.2, 0.1]}
encoder: {self_loops: false}
