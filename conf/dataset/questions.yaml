# @package _global_
default_band: uniform  # heterophilic
dataset:
  _target_: gasser.datasets.published.Heterophilous
  name: questions
  url: https://github.com/yandex-research/heterophilous-graphs/raw/main/data
  shape: [48921, 301, 2]  # nodes, features and classes, as published
  normalize: none
  splits: null
