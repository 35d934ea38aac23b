# @package _global_
presets:
  preset: "the authors; unscaled words, chosen on validation"
dataset: {normalize: none}
framework: {weight_decay: 2e-5, replace: 0.1, gamma: 1, standardise: false}
