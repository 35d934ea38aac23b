# @package _global_
default_band: low  # homophilic
dataset:
  _target_: gasser.datasets.published.Planetoid
  name: CiteSeer
  url: https://github.com/kimiyoung/planetoid/raw/master/data
  content: "919d9e61857b5b52"
  checksum: "77a317de8a995f0b"
  normalize: rows
  splits: null
