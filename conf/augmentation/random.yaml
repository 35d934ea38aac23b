_target_: gasser.augmentations.random.RandomEdges
drop: 0.3
add: 0.0
mask: 0.1
refresh: 1
search:
  drop: [0.0, 0.1, 0.2, 0.3, 0.4]
  add: [0.0, 0.1, 0.2, 0.3, 0.4]
  mask: [0.0, 0.1, 0.2, 0.3, 0.4]
