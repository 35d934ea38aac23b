# @package _global_
defaults: [/preset/actor/grace, _self_]
presets:
  preset: "the authors' for the nearest graph, cora"
