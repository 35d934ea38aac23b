_target_: own_plugins.OnLabels
epochs: 3
