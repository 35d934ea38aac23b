_target_: gasser.probes.adam.Adam
lr: 0.01
weight_decay: 1e-4
steps: 2000
search:
  lr: tag(log, interval(1e-3, 1e-1))
  weight_decay: tag(log, interval(1e-6, 1e-2))
