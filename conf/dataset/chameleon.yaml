# @package _global_
default_band: uniform  # heterophilic
dataset:
  _target_: gasser.datasets.published.Wikipedia
  name: chameleon
  url: https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/f1fc0d14b3b019c562737240d06ec83b07d16a8f
  content: "3bc6478bc09468b5"
  normalize: none
  splits: null
