# @package _global_
presets:
  tuned: a validation search of 8 settings (93.20 over 1 seed)
augmentation:
  add: 0.4
  drop: 0.0
  mask: 0.0
encoder:
  dropout: 0.3
  hidden: 128
  layers: 1
framework:
  decorrelation: 0.01
