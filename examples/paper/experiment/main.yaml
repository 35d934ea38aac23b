# @package _global_
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer
      method: vicreg,random,untrained,vicreg_no_covariance,vicreg_no_views
      seed: 2,3,4  # the search used 0 and 1

report:
  tables:
    main:
      title: Node classification
      rows: method
      columns: dataset
      where: {method: [vicreg, random, untrained]}
    ablation:
      title: What each part of VICReg adds
      rows: method
      columns: dataset
      where: {method: [vicreg, vicreg_no_covariance, vicreg_no_views]}
      ranks: false
