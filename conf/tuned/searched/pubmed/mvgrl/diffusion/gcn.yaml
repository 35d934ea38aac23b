# @package _global_
defaults: [/tuned/searched/cora/mvgrl/diffusion/gcn, _self_]
presets:
  tuned: "the search on the nearest graph, cora"
