# @package _global_
presets:
  preset: "Luo et al. 2024, with one more layer in place of their linear head"
framework: {epochs: 1000, lr: 0.001, weight_decay: 0.0}
encoder: {hidden: 256, layers: 4, norm: layer, residual: false, dropout: 0.5, input_dropout: 0.0}
