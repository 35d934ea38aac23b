_target_: gasser.encoders.gin.GIN
hidden: 32  # of each layer; the embedding holds them all
layers: null  # 3, or the length of hidden
activation: relu
activate_last: true
norm: batch
dropout: 0.0
input_dropout: null
residual: false  # true is refused: a node's own input is in its sum already
self_loops: true
search:
  hidden: [32, 64, 128]
  layers: [2, 3, 4, 5]
