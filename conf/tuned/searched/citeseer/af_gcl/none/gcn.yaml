# @package _global_
presets:
  tuned: a validation search of 12 settings (69.60 over 1 seed)
encoder:
  dropout: 0.5
  hidden: 1024
  layers: null
framework:
  lr: 0.0009
  positives: 5
  weight_decay: 1.0e-05
searched:
  choices:
    framework: af_gcl
    encoder: gcn
    augmentation: none
    probe: logistic
    task: classify
  metric: null
