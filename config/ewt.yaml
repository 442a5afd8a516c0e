# Part-of-speech concepts in BERT, before and after tuning, on 50,000 words of UD English EWT.
study: ewt

models:
  bert: google-bert/bert-base-cased

tasks:
  pos: {data: ud-english-ewt, labels: xpos}

tuning:
  words: 50000
  epochs: 2
  learning_rate: 1.0e-4

concepts:
  variants: [base, tuned]
  words: 50000
  layers: [0, 6, 12]
  algorithms: [kmeans, ward, leaders]
  clusters: [600]
  thetas: [0.95, 0.9]
