_target_: gasser.augmentations.random.RandomEdges
drop: 0.3
add: 0.0
mask: 0.1
refresh: 1
