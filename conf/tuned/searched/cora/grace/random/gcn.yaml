# @package _global_
presets:
  tuned: a validation search of 12 settings (81.80 over 1 seed)
augmentation:
  drop:
  - 0.3
  - 0.4
  mask:
  - 0.3
  - 0.4
encoder:
  dropout: 0.0
  hidden:
  - 512
  - 256
  layers: null
framework:
  lr: 0.0005
  tau: 0.4
searched:
  choices:
    framework: grace
    encoder: gcn
    augmentation: random
    probe: logistic
    task: classify
  metric: null
