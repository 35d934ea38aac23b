# @package _global_
presets:
  tuned: a validation search of 4 settings (68.68 over 1 seed)
encoder:
  hidden: 1024
  layers: 1
framework:
  lr: 0.001
