# @package _global_
presets:
  tuned: a validation search of 4 settings (71.60 over 1 seed)
encoder:
  hidden: 64
  layers: null
framework:
  lr: 0.05
