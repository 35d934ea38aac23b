# @package _global_
framework:
  _target_: gasser.frameworks.cca_ssg.CcaSsg
  epochs: 50
  lr: 1e-3
  weight_decay: 0
  patience: null
  decorrelation: 1e-3  # the authors' λ; the α of GASSER's Eq. 7 is twice this
