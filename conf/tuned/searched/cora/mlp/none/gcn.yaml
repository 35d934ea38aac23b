# @package _global_
presets:
  tuned: a validation search of 12 settings (62.00 over 1 seed)
encoder:
  dropout: 0.7
  hidden: 32
  layers: null
framework:
  lr: 0.01
  weight_decay: 0.0005
searched:
  choices:
    framework: mlp
    encoder: gcn
    augmentation: none
    probe: logistic
    task: classify
  metric: null
