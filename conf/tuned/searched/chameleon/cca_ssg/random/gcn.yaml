# @package _global_
presets:
  tuned: a validation search of 23 settings (71.47 over 2 seeds)
augmentation:
  add: 0.1
  drop: 0.2
  mask: 0.4
encoder:
  dropout: 0.6
  hidden: 512
  layers: 2
framework:
  decorrelation: 0.00025
