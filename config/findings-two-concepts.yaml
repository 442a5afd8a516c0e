# How well two concepts tell offensive tweets apart, on the split of offensive.yaml.
# See docs/findings/labels.md. The data holds slurs.
study: two-concepts

models:
  gpt2: openai-community/gpt2

tasks:
  offensive:
    data: davidson-offensive
    label_map: {0: offensive, 1: offensive, 2: neither}
    balance: true
    near_copies: ignore

concepts:
  words: 50000
  layers: [1, 4]
  algorithms: [kmeans, sae]

report: {paper: false}
