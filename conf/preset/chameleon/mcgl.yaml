# @package _global_
presets:
  preset: "the nearest graph, ms_academic"
framework: {lr: 0.005, weight_decay: 1e-4, batch: 200}
encoder: {hidden: 128, dropout: 0.5}
