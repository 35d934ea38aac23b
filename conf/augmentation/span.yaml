_target_: gasser.augmentations.span.Span
budget: 0.3  # expected flips, as a share of the edges
steps: 40
pool: 5  # candidate non-edges for each edge, and at least 500,000
mask: 0.4
refresh: 1
_ignored_: [drop, add]
drop: 0.0
add: 0.0
search:
  budget: [0.1, 0.3, 0.5]
  mask: [0.0, 0.1, 0.2, 0.3, 0.4]
