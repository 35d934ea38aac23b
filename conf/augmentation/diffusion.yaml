_target_: gasser.augmentations.diffusion.Diffusion
alpha: 0.2
top: 64  # entries kept for each node
mask: 0.0
_ignored_: [drop, add, refresh]
drop: 0.0
add: 0.0
refresh: 1
search:
  alpha: [0.05, 0.1, 0.2, 0.4]
  mask: [0.0, 0.1, 0.2, 0.3, 0.4]
