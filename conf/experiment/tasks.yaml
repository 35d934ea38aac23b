# @package _global_
# Do spectral views help with clustering, links, or five labels a class?
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed
      method: gasser,random,grace,graphmae,untrained,propagated
      seed: range(3)
      task: cluster,links,classify
      dataset.train_per_class: 5

report:
  tables:
    tasks: {title: Other tasks, rows: [task, metric, method], columns: dataset}
