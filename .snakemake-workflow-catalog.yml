usage:
  mandatory-flags:
    desc: >-
      The Snakefile plans its jobs with the conceptgrid library. Install it beside Snakemake first,
      with `pip install .` in a clone of this repository.
    flags: ""
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
