# @package _global_
presets:
  tuned: a validation search of 12 settings (74.40 over 1 seed)
augmentation:
  alpha: 0.2
  mask: 0.0
encoder:
  dropout: 0.0
  hidden: 512
  layers: 1
framework:
  lr: 0.001
searched:
  choices:
    framework: mvgrl
    encoder: gcn
    augmentation: diffusion
    probe: logistic
    task: classify
  metric: null
