_target_: gasser.probes.finetune.Finetune
epochs: 100
lr: 1e-4
weight_decay: 5e-4
patience: 10
search:
  lr: tag(log, interval(1e-5, 1e-3))
