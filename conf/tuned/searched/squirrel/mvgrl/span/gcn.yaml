# @package _global_
defaults: [/tuned/searched/chameleon/mvgrl/span/gcn, _self_]
presets:
  tuned: "the search on the nearest graph, chameleon"
