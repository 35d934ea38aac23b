# @package _global_
presets:
  tuned: a validation search of 6 settings (70.83 over 2 seeds)
encoder:
  hidden: 512
  layers: 2
