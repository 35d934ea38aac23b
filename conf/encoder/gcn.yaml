_target_: gasser.encoders.gcn.GCN
hidden: 512  # one width, or one for each layer
layers: null  # 2, or the length of hidden
activation: relu  # relu, prelu, elu or none
activate_last: false  # the norm and the activation also follow the last layer
norm: none  # none, batch or layer
dropout: 0.0
input_dropout: null  # of the features; null: the same as dropout
residual: false  # each layer adds a linear map of a node's own input
self_loops: true
search:
  hidden: [128, 256, 512]
  layers: [1, 2]
  dropout: [0.0, 0.3, 0.6]
