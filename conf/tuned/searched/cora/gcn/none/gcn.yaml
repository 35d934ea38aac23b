# @package _global_
presets:
  tuned: a validation search of 4 settings (81.60 over 1 seed)
encoder:
  hidden: 32
  layers: null
framework:
  lr: 0.02
