# What a published sentiment classifier relies on. See docs/findings/classifiers.md.
study: sentiment

models:
  bert:
    name: distilbert/distilbert-base-uncased
    tuned: {sst: distilbert/distilbert-base-uncased-finetuned-sst-2-english}

tasks:
  sst: {data: sst2-sentences, label_map: {0: NEGATIVE, 1: POSITIVE}}

concepts:
  variants: [tuned]
  words: 50000
  layers: [0]

interventions: {audit: true}

report: {paper: false}
