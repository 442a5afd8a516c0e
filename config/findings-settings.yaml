# Which scaling suits each model, chosen on the validation split.
# See docs/findings/concepts.md.
study: settings

models:
  bert: google-bert/bert-base-cased
  gpt2: openai-community/gpt2

tasks:
  ewt: {data: ud-english-ewt, labels: xpos}

concepts:
  words: 45000
  layers: [6, 12]
  held_out: {split: validation, words: 8000}
  algorithms:
    - {name: none, method: kmeans, scale: none}
    - {name: standard, method: kmeans, scale: standard}
    - {name: l2, method: kmeans, scale: l2}

report: {paper: false}
