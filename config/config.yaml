# The example: two small models on the bundled corpus. README.md in this folder has every key.

models:
  distilbert: distilbert/distilbert-base-cased
  distilgpt2: distilbert/distilgpt2

tasks:
  pos: {data: resources/example.conllu, labels: xpos}
  cat: {data: resources/example.txt, contains: [cat, cats], balance: true}

tuning:
  epochs: 2
  learning_rate: 2.0e-4
  batch_pieces: 256
  freeze: 2

concepts:
  models: [distilbert]
  variants: [base, tuned]
  layers: [0, 3, 6]
  algorithms: [kmeans, ward, leaders]
  clusters: [100]
  thetas: [0.95, 0.9]

probes:
  layers: [3, 6]
  classifiers: [logistic, attention]
  baselines: [majority, tfidf, shuffled]
