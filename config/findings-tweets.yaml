# Probes on whole tweets in GPT-2, beside TF-IDF and a sentence encoder.
# See docs/findings/probe-study.md. The data holds slurs.
study: tweets

models:
  gpt2: openai-community/gpt2

tasks:
  offensive:
    data: davidson-offensive
    label_map: {0: offensive, 1: offensive, 2: neither}
    balance: true
  wikipedia:
    data: jigsaw-toxic-sample
    labels: toxic
    label_map: {0: neither, 1: offensive}
    balance: true
    split: test

# offensive.yaml tries more layers, and chooses these two on validation.
probes:
  layers: [0, 4]
  features: [mean, pieces]
  transfer: {offensive: wikipedia}
