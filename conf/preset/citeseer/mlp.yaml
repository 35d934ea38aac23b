# @package _global_
presets:
  preset: "the authors of MCGL, for the MLP inside GCN*"
framework: {lr: 0.05, weight_decay: 1e-3}
encoder: {hidden: 64, dropout: 0.4}
