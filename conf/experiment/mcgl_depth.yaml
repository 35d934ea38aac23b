# @package _global_
# The MCGL paper's Figure 7 (GCN* by depth) and Figure 6 (smoothing on a clean and a noisy graph).
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed,ms_academic
      method: gcn_star
      attack: denoise
      attack.noise_rate: 0,0.1,1
      ++framework.depth: range(1,16)
      seed: range(3)
      analysis: smoothing

report:
  figures:
    mcgl_depth:
      title: "MCGL's Figure 7: GCN* by depth"
      x: framework.depth
      lines: attack.noise_rate
      panels: dataset
      labels: {framework.depth: Depth K, attack.noise_rate: Highest noise rate}
      note: At a noise rate of 1, the graph is as given.
