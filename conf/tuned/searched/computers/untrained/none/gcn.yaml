# @package _global_
presets:
  tuned: a validation search of 6 settings (88.95 over 1 seed)
encoder:
  hidden: 512
  layers: 2
