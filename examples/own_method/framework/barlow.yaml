_target_: barlow.BarlowTwins
epochs: 50
search:
  lr: tag(log, interval(1e-4, 1e-2))
