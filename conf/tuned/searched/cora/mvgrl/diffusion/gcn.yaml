# @package _global_
presets:
  tuned: a validation search of 4 settings (81.20 over 1 seed)
encoder:
  hidden: 512
  layers: 1
framework:
  lr: 0.001
