# @package _global_
presets:
  preset: "trials on validation, since the authors give none"
framework: {epochs: 400, lr: 5e-4}
encoder: {hidden: 512, layers: 1}
augmentation: {drop: 0.5, mask: 0.7}
