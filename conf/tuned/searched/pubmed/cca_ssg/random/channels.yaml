# @package _global_
presets:
  tuned: a validation search of 10 settings (84.60 over 1 seed)
augmentation:
  drop: 0.5
  mask: 0.5
encoder:
  activation: elu
  hidden: 256
framework:
  decorrelation: 0.003
  epochs: 100
