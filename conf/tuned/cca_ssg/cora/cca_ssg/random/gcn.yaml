# @package _global_
presets:
  tuned: a validation search of 12 settings (80.60 over 1 seed)
augmentation:
  drop: 0.4
  mask: 0.1
encoder:
  dropout: 0.0
  hidden: 512
  layers: null
framework:
  decorrelation: 0.001
  lr: 0.001
searched:
  choices:
    framework: cca_ssg
    encoder: gcn
    augmentation: random
    probe: logistic
    task: classify
  metric: null
