_target_: gasser.batches.clusters.Automatic
size: 80000  # nodes in a batch, where the whole graph does not fit
parts: 8
graphs: 128  # in a batch, in a set of graphs
