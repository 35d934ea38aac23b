# @package _global_
default_band: auto
dataset:
  _target_: gasser.datasets.heco.Heco
  name: heco_dblp
  url: https://github.com/liun-online/HeCo/raw/main/data/dblp
  kinds: [author, paper, conference, term]
  relations: [pa, pc, pt]
  featured: [author, paper, term]
  labelled: 4057
  paths: []  # by default, all the short ones
  train_per_class: 20  # the authors' splits have 20, 40 and 60
  normalize: auto
  splits: null
