# @package _global_
presets:
  tuned: a validation search of 28 settings (73.20 over 2 seeds)
augmentation:
  add: 0.1
  drop: 0.4
  mask: 0.3
encoder:
  dropout: 0.3
  hidden: 512
  layers: 2
framework:
  decorrelation: 0.0001
