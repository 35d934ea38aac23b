_target_: gasser.augmentations.centrality.Centrality
measure: degree  # degree or pagerank
drop: 0.3
mask: 0.1
refresh: 1
_ignored_: [add]
add: 0.0
