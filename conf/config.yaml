defaults:
  - _self_
  - dataset: synthetic
  - augmentation: gasser  # before framework and method, which may override it
  - encoder: gcn
  - attack: none
  - task: classify
  - probe: logistic
  - batches: auto
  - logger: wandb
  - framework: cca_ssg
  - tuning: searched
  - optional pairing: ${framework}/${augmentation}
  - optional preset: ${dataset}/${framework}
  # gasser/config/tuning.py applies tuned/ and a user's my_presets/ as if they came here.
  - method: null
  - schedule: paper
  - analysis: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
seeds: null  # a list: runs each in place of `seed`, and a search takes their mean
metric: null  # what selection uses; null: the probe takes the calibrated loss, and a sweep the task's first metric
device: auto  # auto, cpu, cuda, cuda:1
precision: auto  # of training's dense products: auto, float32, bfloat16, tf32
threads: null
cuda_graphs: false  # replay each epoch as one CUDA graph, after checking that against a plain epoch

data_root: ${oc.env:GASSER_DATA,null}  # null: the user's cache folder
output_root: outputs
force: false  # a sweep runs its stored jobs again
save: null  # embeddings and weights; null: yes in a single run, no in a sweep
train: true  # false: run only the analysis
checkpoint_seconds: 120  # between checkpoints
encoder_cache_gb: 2  # room for the pretrained encoders that a sweep's jobs share
max_jobs: 1000000  # a larger sweep is refused
max_tasks: 1000  # in a cluster's array; a larger sweep gives each task several jobs

default_band: low  # the dataset's choice for augmentation.band
default_folds: null  # the method's choice for a user's graph that has no split
default_refit: false
presets: {}  # each preset that applies says here where it came from
report:  # a method's file sets these
  name: null  # in tables; null: the file's name
  control: null  # the method that it is compared with, seed by seed

dataset:
  train_per_class: null  # keep this many of each class's train nodes
  directed: null  # whether the order of an edge's ends means anything; null: find out from the edges
