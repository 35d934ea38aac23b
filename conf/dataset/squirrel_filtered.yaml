# @package _global_
default_band: uniform  # heterophilic
dataset:
  _target_: gasser.datasets.published.Heterophilous
  name: squirrel_filtered
  url: https://github.com/yandex-research/heterophilous-graphs/raw/main/data
  content: "2d2676e892eb757c"
  normalize: none
  splits: null
