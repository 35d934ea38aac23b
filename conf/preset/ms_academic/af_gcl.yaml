# @package _global_
defaults: [/preset/pubmed/af_gcl, _self_]
presets:
  preset: "the nearest graph, pubmed"
