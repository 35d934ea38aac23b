# @package _global_
presets:
  tuned: a validation search of 10 settings (43.75 over 1 seed)
augmentation:
  drop: 0.5
  mask: 0.1
encoder:
  activation: relu
  hidden: 256
framework:
  decorrelation: 0.0003
  epochs: 100
