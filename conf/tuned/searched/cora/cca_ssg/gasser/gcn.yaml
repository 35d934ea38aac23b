# @package _global_
presets:
  tuned: a validation search of 12 settings (82.20 over 1 seed)
augmentation:
  add: 0.1
  drop: 0.1
  mask: 0.4
  pivot: 0.9
  size: 500
  skip: 50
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
    augmentation: gasser
    probe: logistic
    task: classify
  metric: null
