# @package _global_
default_band: low  # homophilic
dataset:
  _target_: gasser.datasets.published.Planetoid
  name: Cora
  url: https://github.com/kimiyoung/planetoid/raw/master/data
  content: "64bf63e949caaedb"
  checksum: "8d823ac1cd54b6d4"
  normalize: rows
  splits: null
