# @package _global_
# Accuracy by band, and where the labels' energy lies in the spectrum (GASSER's Section 3.1).
# The middle band is left out by default: on most benchmarks it lies inside the eigenvalue 0.
# CiteSeer is left out too: its high band lies inside the eigenvalue -1.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,chameleon,actor
      augmentation.band: low,high,uniform
      seed: range(3)
      analysis: label_energy

report:
  figures:
    bands: {title: Accuracy by the band that GASSER perturbs, x: augmentation.band, panels: dataset}
