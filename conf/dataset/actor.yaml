# @package _global_
default_band: uniform  # heterophilic
dataset:
  _target_: gasser.datasets.published.Actor
  name: Actor
  url: https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master
  content: "013c2a944694684f"
  normalize: none
  splits: null
