# @package _global_
presets:
  tuned: a validation search of 4 settings (69.00 over 1 seed)
encoder:
  hidden: 1024
  layers: null
framework:
  lr: 0.0009
