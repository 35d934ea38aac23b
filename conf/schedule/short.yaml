# Upper limits for the baselines that are slow on a CPU, none under a fifth of its authors' epochs.
# They apply to a job whose epochs exceed the cap and were not set on the command line.
caps:
  grace: {epochs: 400, batch: 4096}
  bgrl: {epochs: 2000}
  af_gcl: {epochs: 140}
  mvgrl: {epochs: 600}
