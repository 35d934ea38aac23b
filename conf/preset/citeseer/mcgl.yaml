# @package _global_
presets:
  preset: "the authors of MCGL"
framework: {lr: 0.005, weight_decay: 1e-3, batch: 200}
encoder: {hidden: 64, dropout: 0.3}
