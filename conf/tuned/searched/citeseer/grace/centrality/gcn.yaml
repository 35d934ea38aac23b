# @package _global_
presets:
  tuned: a validation search of 12 settings (71.60 over 1 seed)
augmentation:
  drop: 0.1
  mask: 0.2
  measure: degree
encoder:
  dropout: 0.3
  hidden: 128
  layers: 2
framework:
  lr: 0.000235
  tau: 0.9
searched:
  choices:
    framework: grace
    encoder: gcn
    augmentation: centrality
    probe: logistic
    task: classify
  metric: null
