# @package _global_
default_band: auto
dataset:
  _target_: gasser.datasets.heco.Heco
  name: heco_aminer
  url: https://github.com/liun-online/HeCo/raw/main/data/aminer
  kinds: [paper, author, reference]
  relations: [pa, pr]
  featured: []
  labelled: 6564
  paths: []  # by default, all the short ones
  train_per_class: 20  # the authors' splits have 20, 40 and 60
  normalize: auto
  splits: null
