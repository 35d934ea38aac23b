# @package _global_
default_band: uniform  # heterophilic
dataset:
  _target_: gasser.datasets.published.Heterophilous
  name: roman_empire
  url: https://github.com/yandex-research/heterophilous-graphs/raw/main/data
  shape: [22662, 300, 18]  # nodes, features and classes, as published
  normalize: none
  splits: null
