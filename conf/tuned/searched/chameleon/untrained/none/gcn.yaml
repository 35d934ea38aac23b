# @package _global_
presets:
  tuned: a validation search of 6 settings (67.17 over 1 seed)
encoder:
  hidden: 512
  layers: 1
