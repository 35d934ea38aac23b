# @package _global_
defaults: [/preset/actor/af_gcl, _self_]
presets:
  preset: "the nearest graph, actor"
