# @package _global_
presets:
  tuned: a validation search of 8 settings (92.81 over 1 seed)
augmentation:
  add: 0.3
  drop: 0.1
  mask: 0.1
  pivot: 0.9
  size: 500
  skip: 10
encoder:
  dropout: 0.0
  hidden: 256
  layers: 1
framework:
  decorrelation: 0.0025
