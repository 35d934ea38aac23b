# @package _global_
default_band: low  # homophilic
dataset:
  _target_: gasser.datasets.published.Planetoid
  name: PubMed
  url: https://github.com/kimiyoung/planetoid/raw/master/data
  content: "68f7d295ab4d02c7"
  checksum: "9f07a5158af4bdc0"
  normalize: rows
  splits: null
