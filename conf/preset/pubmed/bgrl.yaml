# @package _global_
defaults: [/preset/cora/bgrl, _self_]
presets:
  preset: "the nearest graph, cora"
