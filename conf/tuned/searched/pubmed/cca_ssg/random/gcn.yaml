# @package _global_
presets:
  tuned: a validation search of 8 settings (83.80 over 1 seed)
augmentation:
  add: 0.3
  drop: 0.4
  mask: 0.0
encoder:
  dropout: 0.3
  hidden: 256
  layers: 2
framework:
  decorrelation: 0.005
