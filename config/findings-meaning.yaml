# Clusters against latents on meaning: words' supersenses, and questions' intents.
# See docs/findings/concepts.md.
study: meaning
seeds: [0, 1, 2]

models:
  bert: distilbert/distilbert-base-uncased

tasks:
  senses: {data: dimsum16, labels: supersense}
  intents: {data: banking77}

concepts:
  tasks: [senses, intents]
  words: 75000
  tagged_only: true
  layers: [5]
  algorithms: [kmeans, sae]

report: {paper: false}
