_target_: gasser.results.loggers.WandbLogger
project: gasser
entity: null
mode: auto  # auto ($WANDB_MODE, else online with a key and offline without), online, offline, disabled
group: null  # null: the sweep
tags: []
