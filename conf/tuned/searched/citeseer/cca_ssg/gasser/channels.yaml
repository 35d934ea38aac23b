# @package _global_
presets:
  tuned: a validation search of 10 settings (73.00 over 2 seeds)
augmentation:
  drop: 0.3
  mask: 0.3
encoder:
  activation: relu
  hidden: 512
framework:
  decorrelation: 0.003
  epochs: 50
