# @package _global_
presets:
  tuned: a validation search of 12 settings (73.40 over 1 seed)
encoder:
  dropout: 0.0
  hidden: 512
  layers: 1
framework:
  lr: 0.000262
searched:
  choices:
    framework: dgi
    encoder: gcn
    augmentation: none
    probe: logistic
    task: classify
  metric: null
