# @package _global_
presets:
  tuned: a validation search of 12 settings (73.00 over 1 seed)
augmentation:
  drop: 0.4
  mask: 0.0
encoder:
  dropout: 0.0
  hidden: 512
  layers: 1
framework:
  decorrelation: 0.0005
  lr: 0.001
searched:
  choices:
    framework: cca_ssg
    encoder: gcn
    augmentation: random
    probe: logistic
    task: classify
  metric: null
