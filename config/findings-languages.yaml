# Which concepts English and German share in multilingual BERT. See docs/findings/models.md.
study: languages
seeds: [0, 1, 2]

models:
  mbert: google-bert/bert-base-multilingual-cased

tasks:
  pud:
    labels: upos
    sources: [{name: en, data: ud-english-pud}, {name: de, data: ud-german-pud}]

concepts:
  layers: [0, 4, 8, 12]
  clusters: [300]

report: {paper: false}
