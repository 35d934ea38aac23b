# @package _global_
presets:
  tuned: a validation search of 4 settings (66.35 over 1 seed)
encoder:
  hidden: 128
  layers: null
framework:
  lr: 0.01
