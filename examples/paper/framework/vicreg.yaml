_target_: vicreg.VicReg
epochs: 50
lr: 1e-3
variance: 1.0
covariance: 0.04
search:
  lr: tag(log, interval(1e-3, 1e-2))
  variance: [0.5, 1, 2]
  covariance: tag(log, interval(1e-2, 1))
