defaults:
  - _self_
  - dataset: synthetic
  - augmentation: gasser  # before framework and method, which may override it
  - encoder: gcn
  - attack: none
  - logger: wandb
  - framework: cca_ssg
  - tuning: searched
  - optional pairing: ${framework}/${augmentation}
  - optional preset: ${dataset}/${framework}
  - optional tuned: ${tuning}/${dataset}/${framework}/${augmentation}/${encoder}
  - optional my_presets: ${dataset}/${framework}/${augmentation}/${encoder}  # a user's, found through -cd DIR
  - method: null
  - schedule: paper
  - analysis: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
seeds: null  # a list: runs each in place of `seed`, and returns their mean to the sweeper
metric: accuracy  # what selection uses: accuracy, macro_f1 or roc_auc
device: auto  # auto, cpu, cuda, cuda:1
precision: auto  # of training's dense products: auto, float32, bfloat16, tf32
threads: null
cuda_graphs: true

data_root: ${oc.env:GASSER_DATA,null}  # null: the user's cache folder
output_root: outputs
force: false  # a sweep runs its stored jobs again
save: null  # embeddings and weights; null: yes in a single run, no in a sweep
train: true  # false: run only the analysis
checkpoint_seconds: 120
encoder_cache_gb: 2
max_jobs: 2000

default_band: low  # the dataset's choice for augmentation.band
presets: {}  # each preset that applies says here where it came from

probe:
  _target_: gasser.evaluation.probe.Probe
  weight_decays: [0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1]
  forms: [raw, normalized]
  steps: 100

hydra:
  output_subdir: null
  job:
    name: gasser
    chdir: false
  run:
    dir: ${oc.env:GASSER_LAUNCH,${output_root}/launches}
  sweep:
    dir: ${hydra.run.dir}
    subdir: .
