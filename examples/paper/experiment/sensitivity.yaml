# @package _global_
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora
      method: vicreg
      framework.covariance: 0.01,0.1,1
      augmentation.drop: 0.1,0.5
      seed: 2,3,4

report:
  figures:
    sensitivity:
      title: Sensitivity on Cora
      x: framework.covariance
      y: augmentation.drop
      score: val
      labels: {framework.covariance: Weight of the covariance term, augmentation.drop: Share of edges dropped}
