# @package _global_
presets:
  tuned: a validation search of 4 settings (67.12 over 1 seed)
encoder:
  hidden: 512
  layers: 2
framework:
  lr: 0.001
