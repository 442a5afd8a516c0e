# One machine: all its cores, as many jobs at once as its memory holds, and each GPU to one job.
__use_yte__: true
__definitions__:
  - from conceptgrid.engine import machine

cores: ?machine.cores()
resources:
  mem_mb: ?machine.memory_mb()
  gpu: ?max(1, len(machine.gpus()))
scheduler: greedy
