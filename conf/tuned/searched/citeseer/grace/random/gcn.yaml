# @package _global_
presets:
  tuned: a validation search of 12 settings (70.00 over 1 seed)
augmentation:
  drop: 0.1
  mask: 0.1
encoder:
  dropout: 0.6
  hidden: 256
  layers: 2
framework:
  lr: 0.000441
  tau: 0.2
searched:
  choices:
    framework: grace
    encoder: gcn
    augmentation: random
    probe: logistic
    task: classify
  metric: null
