# @package _global_
default_band: uniform  # heterophilic
dataset:
  _target_: gasser.datasets.published.Heterophilous
  name: chameleon_filtered
  url: https://github.com/yandex-research/heterophilous-graphs/raw/main/data
  content: "8375d9e3e4ede347"
  normalize: none
  splits: null
