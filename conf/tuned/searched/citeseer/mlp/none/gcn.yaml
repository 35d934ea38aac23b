# @package _global_
presets:
  tuned: a validation search of 4 settings (59.00 over 1 seed)
encoder:
  hidden: 64
  layers: 1
framework:
  lr: 0.05
