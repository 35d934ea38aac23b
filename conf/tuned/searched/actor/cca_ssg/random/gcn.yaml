# @package _global_
presets:
  tuned: a validation search of 8 settings (30.85 over 1 seed)
augmentation:
  add: 0.0
  drop: 0.0
  mask: 0.0
encoder:
  dropout: 0.3
  hidden: 512
  layers: 2
framework:
  decorrelation: 0.0001
