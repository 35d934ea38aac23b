# @package _global_
presets:
  preset: "the authors"
framework: {epochs: 50, decorrelation: 1e-3}
augmentation: {drop: 0.4, mask: 0.1}
