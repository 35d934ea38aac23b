# @package _global_
presets:
  tuned: a validation search of 25 settings (73.20 over 2 seeds)
augmentation:
  add: 0.0
  drop: 0.2
  mask: 0.3
  pivot: 0.7
  size: 100
  skip: 100
encoder:
  dropout: 0.6
  hidden: 512
  layers: 1
framework:
  decorrelation: 0.0025
