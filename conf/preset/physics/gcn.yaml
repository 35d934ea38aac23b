# @package _global_
presets:
  preset: "Luo et al. 2024, with one more layer in place of their linear head"
framework: {epochs: 1500, lr: 0.001, weight_decay: 5e-4}
encoder: {hidden: 64, layers: 3, norm: layer, residual: true, dropout: 0.3, input_dropout: 0.0}
