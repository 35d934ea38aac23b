# @package _global_
default_band: uniform  # heterophilic
dataset:
  _target_: gasser.datasets.published.Heterophilous
  name: tolokers
  url: https://github.com/yandex-research/heterophilous-graphs/raw/main/data
  content: "2750ca0290c51179"
  normalize: none
  splits: null
