_target_: own_plugins.Agreement
epochs: 3
spread: 0.5
