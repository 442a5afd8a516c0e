# One machine: all its cores, as many jobs at once as its memory holds, and one at a time on its GPU.
__use_yte__: true
__definitions__:
  - from conceptgrid.engine import machine

cores: ?machine.cores()
resources:
  mem_mb: ?machine.memory_mb()
  gpu: 1
scheduler: greedy
