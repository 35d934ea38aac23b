# @package _global_
presets:
  tuned: a validation search of 8 settings (63.74 over 1 seed)
augmentation:
  add: 0.0
  drop: 0.3
  mask: 0.1
encoder:
  dropout: 0.0
  hidden: 512
  layers: null
framework:
  decorrelation: 0.01
