# @package _global_
presets:
  tuned: a validation search of 12 settings (58.20 over 1 seed)
encoder:
  dropout: 0.2
  hidden: 256
  layers: 2
framework:
  lr: 0.0021
  weight_decay: 0.00207
searched:
  choices:
    framework: mlp
    encoder: gcn
    augmentation: none
    probe: logistic
    task: classify
  metric: null
