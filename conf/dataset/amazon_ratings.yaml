# @package _global_
default_band: uniform  # heterophilic
dataset:
  _target_: gasser.datasets.published.Heterophilous
  name: amazon_ratings
  url: https://github.com/yandex-research/heterophilous-graphs/raw/main/data
  shape: [24492, 300, 5]  # nodes, features and classes, as published
  normalize: none
  splits: null
