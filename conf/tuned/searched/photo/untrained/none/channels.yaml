# @package _global_
presets:
  tuned: a validation search of 4 settings (93.07 over 1 seed)
encoder:
  activation: elu
  hidden: 512
