# What a classifier of offensive tweets relies on.
# See docs/findings/classifiers.md. The data holds slurs.
study: offence

models:
  minilm: sentence-transformers/all-MiniLM-L6-v2

tasks:
  offensive:
    data: davidson-offensive
    label_map: {0: offensive, 1: offensive, 2: neither}
    balance: true

tuning: {epochs: 1, learning_rate: 1.0e-4}

concepts:
  variants: [tuned]
  words: 50000
  layers: [0]

interventions: {audit: true}

report: {paper: false}
