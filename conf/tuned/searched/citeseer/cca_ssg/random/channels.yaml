# @package _global_
presets:
  tuned: a validation search of 10 settings (74.30 over 2 seeds)
augmentation:
  drop: 0.1
  mask: 0.5
encoder:
  activation: relu
  hidden: 256
framework:
  decorrelation: 0.0003
  epochs: 100
