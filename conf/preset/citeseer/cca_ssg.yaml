# @package _global_
presets:
  preset: "the authors"
framework: {epochs: 20, decorrelation: 5e-4}
encoder: {layers: 1}
augmentation: {drop: 0.4, mask: 0.0}
