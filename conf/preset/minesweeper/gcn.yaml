# @package _global_
presets:
  preset: "Luo et al. 2024, with one more layer in place of their linear head"
framework: {epochs: 2000, lr: 0.01, weight_decay: 0.0}
encoder: {hidden: 64, layers: 13, norm: batch, residual: true, dropout: 0.2, input_dropout: 0.0}
