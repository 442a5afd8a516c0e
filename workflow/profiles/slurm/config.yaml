# The account and the partitions are in the config's `compute:` section; see docs/slurm.md.
executor: slurm
jobs: 100
local-cores: 2
scheduler: greedy

# A retry is a new submission with twice the memory and time, and resumes from the last part.
retries: 2
keep-going: true
slurm-requeue: true

# Shared file systems can be slow to show another node's files.
latency-wait: 60

# sacct needs an accounting database, which not every cluster has.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
# Otherwise the command is put between double quotes, where a shell would expand --config values.
slurm-pass-command-as-script: true
