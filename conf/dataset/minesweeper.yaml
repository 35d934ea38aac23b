# @package _global_
default_band: uniform  # heterophilic
dataset:
  _target_: gasser.datasets.published.Heterophilous
  name: minesweeper
  url: https://github.com/yandex-research/heterophilous-graphs/raw/main/data
  content: "7d7b2299794da18a"
  normalize: none
  splits: null
