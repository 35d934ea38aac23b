# @package _global_
presets:
  tuned: a validation search of 12 settings (80.60 over 1 seed)
encoder:
  dropout: 0.7
  hidden: 32
  layers: 2
  norm: none
  residual: false
framework:
  lr: 0.00778
  weight_decay: 0.000268
searched:
  choices:
    framework: gcn
    encoder: gcn
    augmentation: none
    probe: logistic
    task: classify
  metric: null
