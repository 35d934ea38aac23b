# @package _global_
presets:
  tuned: a validation search of 10 settings (85.40 over 1 seed)
augmentation:
  drop: 0.3
  mask: 0.1
encoder:
  activation: elu
  hidden: 256
framework:
  decorrelation: 0.001
  epochs: 50
