# @package _global_
presets:
  tuned: a validation search of 12 settings (72.00 over 1 seed)
augmentation:
  drop: 0.3
  mask: 0.4
encoder:
  dropout: 0.6
  hidden: 256
  layers: 2
framework:
  lr: 0.00106
searched:
  choices:
    framework: bgrl
    encoder: gcn
    augmentation: random
    probe: logistic
    task: classify
  metric: null
