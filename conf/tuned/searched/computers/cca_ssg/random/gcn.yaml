# @package _global_
presets:
  tuned: a validation search of 8 settings (89.53 over 1 seed)
augmentation:
  add: 0.2
  drop: 0.0
  mask: 0.1
encoder:
  dropout: 0.0
  hidden: 512
  layers: 2
framework:
  decorrelation: 0.005
