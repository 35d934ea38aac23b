# @package _global_
presets:
  tuned: a validation search of 10 settings (77.78 over 1 seed)
augmentation:
  drop: 0.5
  mask: 0.0
encoder:
  activation: relu
  hidden: 512
framework:
  decorrelation: 0.003
  epochs: 100
