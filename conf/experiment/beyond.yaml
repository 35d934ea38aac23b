# @package _global_
# The recipe, untuned and tuned, each beside random views and no training, and the two supervised baselines.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed,computers,photo,chameleon,squirrel,actor,chameleon_filtered,squirrel_filtered
      method: recipe,recipe_random,recipe_untrained,tuned_recipe,tuned_recipe_random,tuned_recipe_untrained,mlp,gcn
      seed: range(3)

report:
  tables:
    beyond:
      title: "Beyond the paper: one recipe for any graph"
      rows: method
      columns: dataset
      note: The recipe is CCA-SSG with encoder=channels and augmentation.band=auto.
