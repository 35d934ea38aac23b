_target_: own_plugins.Cutting
budget: 0.1
