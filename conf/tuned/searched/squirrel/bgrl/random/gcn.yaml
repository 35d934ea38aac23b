# @package _global_
defaults: [/tuned/searched/chameleon/bgrl/random/gcn, _self_]
presets:
  tuned: "the search on the nearest graph, chameleon"
