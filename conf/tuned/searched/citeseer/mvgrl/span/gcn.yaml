# @package _global_
presets:
  tuned: a validation search of 12 settings (72.60 over 1 seed)
augmentation:
  budget: 0.5
  mask: 0.1
encoder:
  dropout: 0.0
  hidden: 512
  layers: 1
framework:
  lr: 0.000232
searched:
  choices:
    framework: mvgrl
    encoder: gcn
    augmentation: span
    probe: logistic
    task: classify
  metric: null
