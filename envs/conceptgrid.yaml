# For `--sdm conda`. The versions are those of constraints.txt. Snakemake and conceptgrid itself
# reach the jobs from the environment that starts the run.
channels:
  - conda-forge
dependencies:
  - python =3.11
  - pip
  - pip:
      - accelerate==1.16.0
      - annoy==1.17.3
      - bokeh==3.9.2
      - concept-erasure==0.2.4
      - cycler==0.12.1
      - h5py==3.16.0
      - huggingface-hub==2.8.0
      - jinja2==3.1.6
      - joblib==1.6.0
      - matplotlib==3.11.2
      - numpy==2.4.6
      - openpyxl==3.1.5
      - pandas==3.1.2
      - peft==0.22.0
      - pooch==1.9.0
      - protobuf==7.37.1
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - rich==15.0.0
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - sentence-transformers==6.3.0
      - sentencepiece==0.2.3
      - threadpoolctl==3.8.0
      - torch==2.13.0
      - transformers==5.27.1
      - typer==0.29.5
      - umap-learn==0.6.1
      - zarr==3.1.6
