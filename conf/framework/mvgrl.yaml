# @package _global_
framework:
  _target_: gasser.frameworks.mvgrl.Mvgrl
  epochs: 3000
  lr: 1e-3
  weight_decay: 0
  patience: 20
  combine: sum  # sum or concatenate
  whole_graphs: null  # the graph-level form; null: on a set of graphs
  search:
    lr: tag(log, interval(1e-4, 5e-3))
encoder:
  layers: 1
  activation: prelu
  activate_last: true
