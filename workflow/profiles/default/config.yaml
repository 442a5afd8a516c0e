# Snakemake finds this beside the Snakefile.

# A result's path holds all that decides it, so file times, a reinstall or another environment would
# rerun jobs for nothing.
rerun-triggers: [params]
# An output gets its name only when it is whole, even if its job has outlived Snakemake.
ignore-incomplete: true
