# The presets that have no setting of their own, and so no file. A file of the same name wins over its line here.
#
# folder:
#   where they came from, as the log says it:
#     preset: [the presets of that folder whose settings it takes; none where the defaults are right]

preset:
  the authors of MCGL:
    pubmed/mcgl: [cora/mcgl]
  the authors of MCGL, for the MLP inside GCN*:
    citeseer/mlp: [citeseer/gcn_star]
    cora/mlp: [cora/gcn_star]
    ms_academic/mlp: [ms_academic/gcn_star]
    pubmed/mlp: [pubmed/gcn_star]
  the authors' for the nearest graph, cora:
    chameleon_filtered/grace: [actor/grace]
    squirrel_filtered/grace: [actor/grace]
  the authors' for the nearest graph, cora; no self-loops, chosen on validation:
    chameleon/grace: [actor/grace, shared/no_self_loops]
    squirrel/grace: [actor/grace, shared/no_self_loops]
  the authors, who use one setting for the citation graphs:
    citeseer/dgi: []
    citeseer/mvgrl: []
    cora/dgi: []
    cora/mvgrl: []
    pubmed/dgi: []
    pubmed/mvgrl: []
  the encoder of this graph's cca_ssg preset:
    actor/untrained: []
    chameleon/untrained: [shared/no_self_loops]
    chameleon_filtered/untrained: []
    computers/untrained: []
    cora/untrained: []
    ms_academic/untrained: []
    photo/untrained: []
    pubmed/untrained: []
    squirrel/untrained: [shared/no_self_loops]
    squirrel_filtered/untrained: []
  the nearest graph, actor:
    chameleon_filtered/af_gcl: [actor/af_gcl]
    squirrel_filtered/af_gcl: [actor/af_gcl]
  the nearest graph, computers, with λ raised to 1e-2 for heterophily:
    chameleon_filtered/cca_ssg: [actor/cca_ssg]
    squirrel_filtered/cca_ssg: [actor/cca_ssg]
  the nearest graph, computers, with λ raised to 1e-2 for heterophily; no self-loops, chosen on validation:
    chameleon/cca_ssg: [actor/cca_ssg, shared/no_self_loops]
    squirrel/cca_ssg: [actor/cca_ssg, shared/no_self_loops]
  the nearest graph, cora:
    actor/bgrl: [cora/bgrl]
    actor/dgi: []
    actor/mvgrl: []
    chameleon_filtered/bgrl: [cora/bgrl]
    chameleon_filtered/dgi: []
    chameleon_filtered/mvgrl: []
    computers/dgi: []
    computers/mvgrl: []
    ms_academic/bgrl: [cora/bgrl]
    ms_academic/dgi: []
    ms_academic/graphmae: [cora/graphmae]
    ms_academic/mvgrl: []
    photo/dgi: []
    photo/mvgrl: []
    pubmed/bgrl: [cora/bgrl]
    squirrel_filtered/bgrl: [cora/bgrl]
    squirrel_filtered/dgi: []
    squirrel_filtered/mvgrl: []
  the nearest graph, cora; no self-loops, chosen on validation:
    chameleon/bgrl: [cora/bgrl, shared/no_self_loops]
    chameleon/dgi: [shared/no_self_loops]
    chameleon/mvgrl: [shared/no_self_loops]
    squirrel/bgrl: [cora/bgrl, shared/no_self_loops]
    squirrel/dgi: [shared/no_self_loops]
    squirrel/mvgrl: [shared/no_self_loops]
  the nearest graph, minesweeper:
    tolokers/gcn: [minesweeper/gcn]
  the nearest graph, ms_academic:
    actor/gcn: [ms_academic/gcn]
    actor/gcn_star: [ms_academic/gcn_star]
    actor/mcgl: [ms_academic/mcgl]
    chameleon/mcgl: [ms_academic/mcgl]
    chameleon_filtered/gcn: [ms_academic/gcn]
    chameleon_filtered/gcn_star: [ms_academic/gcn_star]
    chameleon_filtered/mcgl: [ms_academic/mcgl]
    computers/gcn: [ms_academic/gcn]
    computers/gcn_star: [ms_academic/gcn_star]
    computers/mcgl: [ms_academic/mcgl]
    photo/gcn: [ms_academic/gcn]
    photo/gcn_star: [ms_academic/gcn_star]
    photo/mcgl: [ms_academic/mcgl]
    squirrel/mcgl: [ms_academic/mcgl]
    squirrel_filtered/gcn: [ms_academic/gcn]
    squirrel_filtered/gcn_star: [ms_academic/gcn_star]
    squirrel_filtered/mcgl: [ms_academic/mcgl]
  the nearest graph, ms_academic, for the MLP inside GCN*:
    actor/mlp: [ms_academic/gcn_star]
    chameleon/mlp: [ms_academic/gcn_star]
    chameleon_filtered/mlp: [ms_academic/gcn_star]
    computers/mlp: [ms_academic/gcn_star]
    photo/mlp: [ms_academic/gcn_star]
    squirrel/mlp: [ms_academic/gcn_star]
    squirrel_filtered/mlp: [ms_academic/gcn_star]
  the nearest graph, ms_academic; no self-loops, chosen on validation:
    chameleon/gcn: [ms_academic/gcn, shared/no_self_loops]
    chameleon/gcn_star: [ms_academic/gcn_star, shared/no_self_loops]
    squirrel/gcn: [ms_academic/gcn, shared/no_self_loops]
    squirrel/gcn_star: [ms_academic/gcn_star, shared/no_self_loops]
  the nearest graph, pubmed:
    ms_academic/af_gcl: [pubmed/af_gcl]
    ms_academic/cca_ssg: [pubmed/cca_ssg]
    ms_academic/grace: [pubmed/grace]

tuned/searched:
  the search with the framework's own views:
    chameleon/grace/gasser/gcn: [chameleon/grace/random/gcn]
    chameleon/mvgrl/gasser/gcn: [chameleon/mvgrl/diffusion/gcn]
    citeseer/grace/gasser/gcn: [citeseer/grace/random/gcn]
    citeseer/mvgrl/gasser/gcn: [citeseer/mvgrl/diffusion/gcn]
    cora/grace/gasser/gcn: [cora/grace/random/gcn]
    cora/mvgrl/gasser/gcn: [cora/mvgrl/diffusion/gcn]
  the search on the nearest graph, chameleon:
    actor/bgrl/random/gcn: [chameleon/bgrl/random/gcn]
    actor/dgi/none/gcn: [chameleon/dgi/none/gcn]
    actor/grace/centrality/gcn: [chameleon/grace/centrality/gcn]
    actor/grace/random/gcn: [chameleon/grace/random/gcn]
    actor/mvgrl/diffusion/gcn: [chameleon/mvgrl/diffusion/gcn]
    actor/mvgrl/span/gcn: [chameleon/mvgrl/span/gcn]
    squirrel/bgrl/random/gcn: [chameleon/bgrl/random/gcn]
    squirrel/dgi/none/gcn: [chameleon/dgi/none/gcn]
    squirrel/grace/centrality/gcn: [chameleon/grace/centrality/gcn]
    squirrel/grace/random/gcn: [chameleon/grace/random/gcn]
    squirrel/mvgrl/diffusion/gcn: [chameleon/mvgrl/diffusion/gcn]
    squirrel/mvgrl/span/gcn: [chameleon/mvgrl/span/gcn]
  the search on the nearest graph, cora:
    computers/dgi/none/gcn: [cora/dgi/none/gcn]
    photo/dgi/none/gcn: [cora/dgi/none/gcn]
    pubmed/dgi/none/gcn: [cora/dgi/none/gcn]
  the best of 4 settings on the nearest graph, cora:
    computers/mvgrl/diffusion/gcn: [pubmed/mvgrl/diffusion/gcn]
    computers/mvgrl/span/gcn: [pubmed/mvgrl/span/gcn]
    photo/mvgrl/diffusion/gcn: [pubmed/mvgrl/diffusion/gcn]
    photo/mvgrl/span/gcn: [pubmed/mvgrl/span/gcn]
  the search with the framework's own views on the nearest graph, chameleon:
    actor/grace/gasser/gcn: [chameleon/grace/random/gcn]
    actor/mvgrl/gasser/gcn: [chameleon/mvgrl/diffusion/gcn]
    squirrel/grace/gasser/gcn: [chameleon/grace/random/gcn]
    squirrel/mvgrl/gasser/gcn: [chameleon/mvgrl/diffusion/gcn]
  the search with the framework's own views on the nearest graph, cora:
    pubmed/mvgrl/gasser/gcn: [pubmed/mvgrl/diffusion/gcn]
