# @package _global_
presets:
  preset: "Luo et al. 2024, with one more layer in place of their linear head"
framework: {epochs: 2500, lr: 0.001, weight_decay: 0.0}
encoder: {hidden: 512, layers: 5, norm: batch, residual: true, dropout: 0.5, input_dropout: 0.0}
