# @package _global_
presets:
  tuned: a validation search of 4 settings (50.66 over 1 seed)
encoder:
  hidden: 128
  layers: null
framework:
  lr: 0.005
