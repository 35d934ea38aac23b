# @package _global_
presets:
  tuned: a validation search of 4 settings (89.61 over 1 seed)
encoder:
  activation: relu
  hidden: 512
