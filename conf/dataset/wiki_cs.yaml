# @package _global_
default_band: low  # homophilic
dataset:
  _target_: gasser.datasets.published.WikiCS
  name: WikiCS
  url: https://github.com/pmernyei/wiki-cs-dataset/raw/master/dataset
  shape: [11701, 300, 10]  # nodes, features and classes, as published
  normalize: none
  splits: null
