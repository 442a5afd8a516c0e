# The full settings of Robinson, Brown, Sitze and Fulda, for a GPU: GPT-2 medium, and the 435-row
# rollout of every text. A rollout takes 1.8 MB a text, so allow about 100 GB of disk.

study: paper-probes

models:
  gpt2-medium: openai-community/gpt2-medium
  gpt2: openai-community/gpt2

tasks:
  # The paper had 66,000 texts, with all of Jigsaw's comments. Those need a Kaggle login: put the
  # path of their train.csv in place of the sample, and add `max_texts: 66000`.
  offensive:
    sources:
      - {data: davidson-offensive, label_map: {0: offensive, 1: offensive, 2: neither}}
      - {data: jigsaw-toxic-sample, labels: toxic, label_map: {0: neither, 1: offensive}}
    balance: true
  cat:
    contains: [cat, cats]
    sources:
      - {data: gutenberg-cats, keep: with-keyword}
      - {data: [ud-english-ewt, sst2-sentences], keep: without-keyword}
    min_words: 4
    balance: true
  feline:
    contains: [cat, cats]
    keep: without-keyword
    sources:
      - {data: gutenberg-cats, label: cat}
      - {data: [ud-english-ewt, sst2-sentences], label: no cat}
    min_words: 4
    balance: true
  words:
    data: [gutenberg-cats, ud-english-ewt, sst2-sentences]
    one_of: 50

probes:
  tasks: [offensive, cat, words]
  memory_gb: 16
  features:
    # Table I, and the first row of Table III.
    - kind: rollout
      models: gpt2-medium
      tasks: offensive
      classifiers:
        [original, original-batch20, wider, shallow, deep, residual, cnn, original-sigmoid]
    - {kind: single-pass, models: gpt2-medium, tasks: offensive, classifiers: original}
    # Table I's forest and Figure 4.
    - name: single-pass-2000
      kind: single-pass
      models: gpt2-medium
      tasks: offensive
      texts: 2000
      classifiers: [paper-forest, {method: forest, depth: [2, 4, 8, 16], max_features: [sqrt, 122]}]
      figures: [svm]
    # Table II.
    - {name: cat, kind: rollout, models: gpt2-medium, tasks: cat, classifiers: original-batch20}
    # Figures 2 and 3.
    - name: fifty
      kind: rollout
      models: gpt2-medium
      tasks: words
      classifiers: original-batch20
      figures: [map, {kind: batches, files: 15, epochs: 200, trees: 500, depth: 50}]
    # Figure 5, which the paper draws from GPT-2 small.
    - name: every-layer
      kind: single-pass
      layers: all
      models: gpt2
      tasks: cat
      classifiers: {method: forest, trees: 500, depth: 16, max_features: sqrt}
      figures: [importance]
      transfer: false
  # Table III. To use the Universal Sentence Encoder, give its vectors as `vectors: FILE`.
  encoder:
    classifiers:
      - original-sigmoid
      - deep-sigmoid
      - {method: forest, depth: [3, 8, 16], max_features: [sqrt, 122]}
  transfer: {cat: feline}
  sentences:
    cat:
      - The old cat curled up beside the stove and slept.
      - The old tabby curled up beside the stove and purred.
      - The old farmer sat down beside the stove and slept.
      - The cat licked her paws after dinner.
      - She licked her paws and whiskers after dinner.
      - She washed her hands and face after dinner.
