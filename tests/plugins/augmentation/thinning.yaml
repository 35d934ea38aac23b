_target_: own_plugins.Thinning
drop: 0.3
