# @package _global_
presets:
  tuned: a validation search of 12 settings (81.60 over 1 seed)
augmentation:
  add: 0.4
  drop: 0.4
  mask: 0.4
encoder:
  dropout: 0.6
  hidden: 512
  layers: 2
framework:
  decorrelation: 0.01
searched:
  choices:
    framework: cca_ssg
    encoder: gcn
    augmentation: random
    probe: logistic
    task: classify
  metric: null
