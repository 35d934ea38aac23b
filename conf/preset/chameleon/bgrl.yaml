# @package _global_
presets:
  preset: "the nearest graph, computers"
framework: {lr: 5e-4}
augmentation: {drop: [0.5, 0.4], mask: [0.2, 0.1]}
