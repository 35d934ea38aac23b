# @package _global_
framework:
  _target_: gasser.frameworks.cca_ssg.CcaSsg
  epochs: 50
  lr: 1e-3
  weight_decay: 0
  patience: null
  decorrelation: 1e-3  # the authors' λ; the α of GASSER's Eq. 7 is twice this
  search:
    lr: tag(log, interval(2e-4, 5e-3))
    # GASSER's five values, read both as Eq. 7's α and as the λ of CCA-SSG's code, which is half of it.
    decorrelation: [5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 1e-2]
