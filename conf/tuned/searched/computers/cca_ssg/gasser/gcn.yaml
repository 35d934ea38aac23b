# @package _global_
presets:
  tuned: a validation search of 8 settings (89.61 over 1 seed)
augmentation:
  add: 0.4
  drop: 0.0
  mask: 0.4
  pivot: 0.9
  size: 200
  skip: 10
encoder:
  dropout: 0.3
  hidden: 512
  layers: 2
framework:
  decorrelation: 0.0025
