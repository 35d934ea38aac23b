# @package _global_
defaults: [/tuned/searched/chameleon/mvgrl/diffusion/gcn, _self_]
presets:
  tuned: "the search with the framework's own views on the nearest graph, chameleon"
