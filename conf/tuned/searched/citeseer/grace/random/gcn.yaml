# @package _global_
presets:
  tuned: a validation search of 4 settings (69.80 over 1 seed)
encoder:
  hidden:
  - 1024
  - 512
  layers: null
framework:
  lr: 0.00025
