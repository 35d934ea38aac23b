# @package _global_
presets:
  tuned: a validation search of 24 settings (81.20 over 2 seeds)
augmentation:
  add: 0.3
  drop: 0.4
  mask: 0.0
encoder:
  dropout: 0.6
  hidden: 512
  layers: 2
framework:
  decorrelation: 0.005
