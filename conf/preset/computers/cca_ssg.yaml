# @package _global_
presets:
  preset: "the authors"
framework: {epochs: 50, decorrelation: 5e-4}
augmentation: {drop: 0.3, mask: 0.1}
