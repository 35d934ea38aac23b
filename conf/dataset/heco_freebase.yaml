# @package _global_
default_band: auto
dataset:
  _target_: gasser.datasets.heco.Heco
  name: heco_freebase
  url: https://github.com/liun-online/HeCo/raw/main/data/freebase
  kinds: [movie, actor, director, writer]
  relations: [ma, md, mw]
  featured: []
  labelled: 3492
  paths: []  # by default, all the short ones
  train_per_class: 20  # the authors' splits have 20, 40 and 60
  normalize: auto
  splits: null
