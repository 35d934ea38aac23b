_target_: gasser.augmentations.centrality.Centrality
measure: degree  # degree or pagerank
drop: 0.3
mask: 0.1
refresh: 1
_ignored_: [add]
add: 0.0
search:
  measure: [degree, pagerank]
  drop: [0.0, 0.1, 0.2, 0.3, 0.4]
  mask: [0.0, 0.1, 0.2, 0.3, 0.4]
