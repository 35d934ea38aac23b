# @package _global_
default_band: uniform  # heterophilic
dataset:
  _target_: gasser.datasets.published.Wikipedia
  name: squirrel
  url: https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/f1fc0d14b3b019c562737240d06ec83b07d16a8f
  content: "a39b78fe397ccd57"
  normalize: none
  splits: null
