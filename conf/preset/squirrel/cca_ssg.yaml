# @package _global_
presets:
  preset: "the nearest graph, computers, with λ raised to 1e-2 for heterophily; no self-loops, chosen on validation"
framework: {epochs: 50, decorrelation: 1e-2}
augmentation: {drop: 0.3, mask: 0.1}
encoder: {self_loops: false}
