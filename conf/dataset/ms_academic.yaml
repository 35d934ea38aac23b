# @package _global_
default_band: low  # homophilic
dataset:
  _target_: gasser.datasets.published.Coauthor
  name: CS
  url: https://github.com/shchur/gnn-benchmark/raw/master/data/npz
  content: "6a054de1f661173b"
  normalize: rows
  splits: null
