# @package _global_
presets:
  preset: "Luo et al. 2024, with one more layer in place of their linear head and without their linear input layer"
framework: {epochs: 1500, lr: 3e-5, weight_decay: 0.0}
encoder: {hidden: 512, layers: 11, norm: none, residual: true, dropout: 0.3, input_dropout: 0.0}
