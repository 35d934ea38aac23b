# @package _global_
presets:
  tuned: a validation search of 12 settings (72.60 over 1 seed)
augmentation:
  add: 0.0
  drop: 0.0
  mask: 0.4
  pivot: 0.5
  size: 100
  skip: 50
encoder:
  dropout: 0.0
  hidden: 512
  layers: 1
framework:
  decorrelation: 0.00025
searched:
  choices:
    framework: cca_ssg
    encoder: gcn
    augmentation: gasser
    probe: logistic
    task: classify
  metric: null
