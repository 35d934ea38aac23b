# @package _global_
presets:
  tuned: a validation search of 10 settings (90.33 over 1 seed)
augmentation:
  drop: 0.3
  mask: 0.0
encoder:
  activation: elu
  hidden: 512
framework:
  decorrelation: 0.003
  epochs: 50
