# @package _global_
default_band: auto
dataset:
  _target_: gasser.datasets.heco.Heco
  name: heco_acm
  url: https://github.com/liun-online/HeCo/raw/main/data/acm
  kinds: [paper, author, subject]
  relations: [pa, ps]
  featured: [paper, author]
  labelled: 4019
  paths: []  # by default, all the short ones
  train_per_class: 20  # the authors' splits have 20, 40 and 60
  normalize: auto
  splits: null
