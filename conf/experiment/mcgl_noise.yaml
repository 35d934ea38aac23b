# @package _global_
# GCN against MCGL as edges between different labels are removed. A noise rate of 1 removes none.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed,ms_academic
      method: gcn,mcgl
      tuning: none  # both keep the settings of MCGL's authors
      attack: denoise
      attack.noise_rate: 0,0.05,0.1,0.15,1
      seed: range(3)

report:
  figures:
    mcgl_noise:
      title: GCN against MCGL by noise rate
      x: noise_rate
      lines: method
      panels: dataset
      labels: {noise_rate: Share of edges between classes}
