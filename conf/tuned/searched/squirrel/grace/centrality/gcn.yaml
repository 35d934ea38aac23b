# @package _global_
defaults: [/tuned/searched/chameleon/grace/centrality/gcn, _self_]
presets:
  tuned: "the search on the nearest graph, chameleon"
