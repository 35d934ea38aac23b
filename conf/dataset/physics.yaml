# @package _global_
default_band: low  # homophilic
dataset:
  _target_: gasser.datasets.published.Physics
  name: Physics
  url: https://github.com/shchur/gnn-benchmark/raw/master/data/npz
  shape: [34493, 8415, 5]  # nodes, features and classes, as published
  normalize: none
  splits: null
  train_share: 0.1
  val_share: 0.1
