# @package _global_
# CCA-SSG and GASSER under the probe of CCA-SSG's authors, beside the default one.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed
      method: cca_ssg,gasser
      seed: range(3)
      probe: logistic,adam

report:
  tables:
    adam_probe: {title: Accuracy under two probes, rows: [method, probe], columns: dataset, against: {probe: logistic}}
