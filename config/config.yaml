# The example: a small model, tuned for parts of speech on the bundled corpus.
# README.md in this folder describes every key.

models:
  distilbert: distilbert/distilbert-base-cased

tasks:
  pos: {data: resources/example.conllu, labels: xpos}

tuning:
  epochs: 2
  learning_rate: 2.0e-4
  freeze: 2

concepts:
  models: [distilbert]
  variants: [base, tuned]
  layers: [0, 3, 6]
  algorithms: [kmeans, ward, leaders]
  clusters: [100]
  thetas: [0.95, 0.9]
