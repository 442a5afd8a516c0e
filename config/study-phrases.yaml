# Concepts of words and phrases in a sentiment classifier, on the train sentences of SST-2.
study: phrases

models:
  distilbert:
    name: distilbert/distilbert-base-uncased
    tuned: {sst: distilbert/distilbert-base-uncased-finetuned-sst-2-english}

tasks:
  # All of the paper's training sentences, also the one that has a near copy in another split.
  sst: {data: sst2-sentences, label_map: {0: negative, 1: positive}, near_copies: ignore}

concepts:
  tasks: [sst]
  variants: [tuned]
  layers: [6]
  phrases: {min: 3, longest: 5}
  algorithms:
    - {name: kmeans, scale: none}
    - {name: leaders, groups: 33000, scale: none}
    - {name: ward-quarter, method: ward, words: 33000, scale: none}
    - {name: kmeans-quarter, method: kmeans, words: 33000, scale: none}
