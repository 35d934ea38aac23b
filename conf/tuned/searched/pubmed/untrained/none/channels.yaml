# @package _global_
presets:
  tuned: a validation search of 4 settings (79.80 over 1 seed)
encoder:
  activation: elu
  hidden: 512
