# Offensive or not, read from GPT-2 small: the paper's Tables I and III and its Figure 4, and
# probes on whole texts.
# docs/findings/probe-study.md has the results and the cost. The data holds slurs.
# The figures there are of a plain random split. In a study of your own, drop `near_copies`.

study: offensive

models:
  gpt2: openai-community/gpt2

tasks:
  offensive:
    data: davidson-offensive
    label_map: {0: offensive, 1: offensive, 2: neither}
    balance: true
    near_copies: ignore
  wikipedia:
    data: jigsaw-toxic-sample
    labels: toxic
    label_map: {0: neither, 1: offensive}
    balance: true
    split: test

probes:
  features:
    - {kind: mean, layers: all}
    - {kind: pieces, layers: [0, 1, 2, 4, 6, 9, 12]}
    - kind: rollout
      texts: 2000
      classifiers:
        - {name: original, epochs: 10}
        - original-batch20
        - {name: shallow, epochs: 10}
        - cnn
        - {name: original-sigmoid, epochs: 10}
      transfer: false
    # The three largest networks read the single pass here, to stay within a CPU's reach.
    - kind: single-pass
      texts: 2000
      classifiers: [original, wider, deep, residual, paper-forest, tree, logistic]
      figures: [svm]
      transfer: false
  encoder:
    classifiers:
      - logistic
      - original-sigmoid
      - deep-sigmoid
      - {method: forest, depth: [3, 16], max_features: sqrt}
  transfer: {offensive: wikipedia}
