# @package _global_
presets:
  tuned: a validation search of 4 settings (69.50 over 2 seeds)
encoder:
  activation: elu
  hidden: 512
