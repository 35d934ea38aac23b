# @package _global_
presets:
  tuned: a validation search of 12 settings (81.60 over 1 seed)
augmentation:
  budget: 0.3
  mask: 0.4
encoder:
  dropout: 0.0
  hidden: 512
  layers: 2
framework:
  lr: 0.0001
searched:
  choices:
    framework: mvgrl
    encoder: gcn
    augmentation: span
    probe: logistic
    task: classify
  metric: null
