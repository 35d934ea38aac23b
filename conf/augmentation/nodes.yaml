_target_: gasser.augmentations.nodes.NodeDropping
drop: 0.2  # a share of each graph's nodes
subgraph: 0.0  # the probability that the nodes which stay are one connected piece
mask: 0.0
refresh: 1
_ignored_: [add]
add: 0.0
search:
  drop: [0.0, 0.1, 0.2, 0.3, 0.4]
  mask: [0.0, 0.1, 0.2, 0.3, 0.4]
