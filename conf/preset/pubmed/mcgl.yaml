# @package _global_
presets:
  preset: "the authors of MCGL"
framework: {lr: 0.005, weight_decay: 1e-3, batch: 50}
encoder: {hidden: 32, dropout: 0.5}
