# The account and the partitions are in the config's `compute:` section; see docs/reference/running.md.
__use_yte__: true
__definitions__:
  - from conceptgrid.engine import machine

executor: slurm
jobs: 100
local-cores: 2
scheduler: greedy
# The small jobs of a rule are submitted this many at a time, and run one after another.
group-components: [small=16]
# Otherwise one failure deletes the results of its whole group. No output of ours is ever incomplete.
keep-incomplete: true

# A retry is a new submission with twice the memory and time, and resumes from the last part.
retries: 2
keep-going: true
slurm-requeue: true

# Shared file systems can be slow to show another node's files.
latency-wait: 60

# squeue forgets a job MinJobAge after its end, but sacct needs an accounting database.
slurm-status-command: ?"sacct" if machine.has_accounting() else "squeue"
slurm-init-seconds-before-status-checks: 10
# Otherwise the command is put between double quotes, where a shell would expand --config values.
slurm-pass-command-as-script: true
