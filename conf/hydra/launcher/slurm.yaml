# cosboost run -m hydra/launcher=slurm ...   Needs the slurm extra and a tracking server; see docs/clusters.md.
defaults:
  - submitit_slurm

name: cosboost
cpus_per_task: 2
timeout_min: 60
