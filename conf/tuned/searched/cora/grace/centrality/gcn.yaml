# @package _global_
presets:
  tuned: a validation search of 12 settings (81.20 over 1 seed)
augmentation:
  drop: 0.3
  mask: 0.1
  measure: pagerank
encoder:
  dropout: 0.6
  hidden: 128
  layers: 1
framework:
  lr: 0.00106
  tau: 0.4
searched:
  choices:
    framework: grace
    encoder: gcn
    augmentation: centrality
    probe: logistic
    task: classify
  metric: null
