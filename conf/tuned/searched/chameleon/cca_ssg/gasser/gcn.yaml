# @package _global_
presets:
  tuned: a validation search of 8 settings (63.69 over 1 seed)
augmentation:
  add: 0.4
  drop: 0.2
  mask: 0.3
  pivot: 0.9
  size: 200
encoder:
  dropout: 0.3
  hidden: 512
  layers: 2
framework:
  decorrelation: 0.001
