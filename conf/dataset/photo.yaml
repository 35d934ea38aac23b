# @package _global_
default_band: low  # homophilic
dataset:
  _target_: gasser.datasets.published.Amazon
  name: Photo
  url: https://github.com/shchur/gnn-benchmark/raw/master/data/npz
  content: "acad72cb0821e6e0"
  normalize: none
  splits: null
  train_share: 0.1
  val_share: 0.1
