# @package _global_
default_band: low  # homophilic
dataset:
  _target_: gasser.datasets.published.Amazon
  name: Computers
  url: https://github.com/shchur/gnn-benchmark/raw/master/data/npz
  content: "7f280a914d2fa570"
  normalize: none
  splits: null
  train_share: 0.1
  val_share: 0.1
