# One machine: all its cores, as many jobs at once as its memory holds, and one at a time on its GPU.
__use_yte__: true
__definitions__:
  - import joblib
  - import psutil

cores: ?joblib.cpu_count()
resources:
  mem_mb: ?psutil.virtual_memory().total // 2**20
  gpu: 1
scheduler: greedy
