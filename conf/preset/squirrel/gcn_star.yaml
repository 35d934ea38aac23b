# @package _global_
presets:
  preset: "the nearest graph, ms_academic; no self-loops, chosen on validation"
framework: {lr: 0.005, weight_decay: 5e-4}
encoder: {hidden: 128, dropout: 0.7, self_loops: false}
