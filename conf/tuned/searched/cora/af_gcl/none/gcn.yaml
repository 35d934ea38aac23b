# @package _global_
presets:
  tuned: a validation search of 12 settings (80.80 over 1 seed)
encoder:
  dropout: 0.3
  hidden: 512
  layers: 2
framework:
  lr: 0.00185
  positives: 5
  weight_decay: 8.51e-05
searched:
  choices:
    framework: af_gcl
    encoder: gcn
    augmentation: none
    probe: logistic
    task: classify
  metric: null
