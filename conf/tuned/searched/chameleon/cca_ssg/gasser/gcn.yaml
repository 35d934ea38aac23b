# @package _global_
presets:
  tuned: a validation search of 25 settings (70.39 over 2 seeds)
augmentation:
  add: 0.3
  drop: 0.4
  mask: 0.4
  pivot: 0.7
  size: 100
encoder:
  dropout: 0.0
  hidden: 512
  layers: 2
framework:
  decorrelation: 5.0e-05
