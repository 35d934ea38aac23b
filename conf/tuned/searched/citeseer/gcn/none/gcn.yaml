# @package _global_
presets:
  tuned: a validation search of 12 settings (71.60 over 1 seed)
encoder:
  dropout: 0.6
  hidden: 64
  layers: null
  norm: none
  residual: false
framework:
  lr: 0.05
  weight_decay: 0.001
searched:
  choices:
    framework: gcn
    encoder: gcn
    augmentation: none
    probe: logistic
    task: classify
  metric: null
