# @package _global_
presets:
  tuned: a validation search of 26 settings (81.70 over 2 seeds)
augmentation:
  add: 0.4
  drop: 0.0
  mask: 0.0
  pivot: 0.5
  size: 200
  skip: 10
encoder:
  dropout: 0.3
  hidden: 512
  layers: 2
framework:
  decorrelation: 0.001
