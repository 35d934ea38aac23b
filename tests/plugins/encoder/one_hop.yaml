_target_: own_plugins.OneHop
hidden: 4
