# Autoencoders against K-Means and the baselines, on held-out words.
# See docs/findings/concepts.md.
study: methods

models:
  bert: google-bert/bert-base-cased
  gpt2: openai-community/gpt2

tasks:
  ewt: {data: ud-english-ewt, labels: xpos}
  pmb: {data: pmb-4.0.0-gold, labels: semtag}

seeds: [0, 1, 2]

concepts:
  words: 45000
  layers: [6, 12]
  clusters: [2048]
  algorithms: [kmeans, sae]

report: {paper: false}
