# @package _global_
presets:
  preset: "the authors"
framework: {epochs: 100, decorrelation: 1e-3}
augmentation: {drop: 0.5, mask: 0.3}
