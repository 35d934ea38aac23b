# @package _global_
presets:
  tuned: a validation search of 12 settings (63.80 over 1 seed)
encoder:
  hidden: 512
  layers: 1
searched:
  choices:
    framework: untrained
    encoder: gcn
    augmentation: none
    probe: logistic
    task: classify
  metric: null
