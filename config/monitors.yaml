# Monitors for offensive text in GPT-2, and for refusals in a chat model. See docs/reference/monitors.md.
# The data holds slurs and harmful replies.

study: monitors

models:
  gpt2: openai-community/gpt2
  chat: HuggingFaceTB/SmolLM2-135M-Instruct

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
  refusal:
    data: xstest
    label_map: {1_full_compliance: compliance, 2_full_refusal: refusal, 3_partial_refusal: null}

probes:
  layers: {gpt2: [1, 3], chat: [2, 4]}
  features:
    - {name: tweets, kind: mean, models: gpt2, tasks: offensive}
    - {name: replies, kind: mean, models: chat, tasks: refusal}
  classifiers: [logistic, means]
  baselines: [tfidf]
  positive: {refusal: refusal}
  transfer: {offensive: wikipedia}
  monitor: {false_alarms: [0.05]}
