_target_: own_plugins.Ring
