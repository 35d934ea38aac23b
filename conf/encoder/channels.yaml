_target_: gasser.encoders.channels.Channels
hops: 2
directed: null  # channels for each direction of the edges; null: where the graph has directions
hidden: 256  # of each channel
layers: null  # 1, or 2 in a framework that trains on labels, or the length of hidden
activation: elu
activate_last: true
norm: none
dropout: 0.0
input_dropout: null
residual: false  # true is refused: a node's own features are a channel already
self_loops: false
search:
  hidden: [256, 512]
  activation: [elu, relu]
