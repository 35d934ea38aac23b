# @package _global_
presets:
  preset: "the authors of MCGL"
framework: {lr: 0.01, weight_decay: 5e-4}
encoder: {hidden: 32, dropout: 0.7}
