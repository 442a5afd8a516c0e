# Whether a sentence holds "cat", and which of 50 common words it holds, read from GPT-2 small:
# the paper's Table II and its Figures 2, 3 and 5.
# docs/findings/probe-study.md has the results and the cost.
# The figures there are of a plain random split. In a study of your own, drop `near_copies`.

study: cats

models:
  gpt2: openai-community/gpt2

tasks:
  # The books' sentences without the word are mostly still about cats, so they are not negatives.
  cat:
    contains: [cat, cats]
    sources:
      - {data: gutenberg-cats, keep: with-keyword}
      - {data: [ud-english-ewt, sst2-sentences], keep: without-keyword}
    min_words: 4
    balance: true
    max_texts: 3000
    near_copies: ignore
  # Those sentences, held out: does the probe see cats where the word is absent? Unrelated ones show
  # how often it sees them anywhere. Only the test split is read, a tenth of these texts.
  feline:
    contains: [cat, cats]
    keep: without-keyword
    sources:
      - {data: gutenberg-cats, label: cat}
      - {data: [ud-english-ewt, sst2-sentences], label: no cat}
    min_words: 4
    balance: true
    max_texts: 8000
    near_copies: ignore
  # Both classes from the books, so that style cannot tell them apart.
  books:
    data: gutenberg-cats
    contains: [cat, cats]
    min_words: 4
    balance: true
    max_texts: 2000
    near_copies: ignore
  words:
    data: [gutenberg-cats, ud-english-ewt, sst2-sentences]
    one_of: 50
    max_texts: 3000
    near_copies: ignore

probes:
  tasks: [cat, books, words]
  layers: [0, 1, 6, 12]
  features:
    - {kind: mean, tasks: [cat, books]}
    - {kind: pieces, tasks: [cat, books]}
    - {kind: single-pass, tasks: cat, classifiers: original-batch20}
    - name: every-layer
      kind: single-pass
      layers: all
      tasks: cat
      texts: 1200
      classifiers: {method: forest, trees: 500, depth: 16, max_features: sqrt}
      figures: [importance]
      transfer: false
    - name: fifty
      kind: single-pass
      tasks: words
      classifiers: logistic
      figures: [map, {kind: batches, epochs: 15}]
  transfer: {cat: feline, books: feline}
  sentences:
    # In threes: with the word, feline without it, and neither.
    cat: &minimal-pairs
      - The old cat curled up beside the stove and slept.
      - The old tabby curled up beside the stove and purred.
      - The old farmer sat down beside the stove and slept.
      - My sister bought a basket for her two cats.
      - My sister bought a basket for her two kittens.
      - My sister bought a basket for her two bicycles.
      - The cat licked her paws after dinner.
      - She licked her paws and whiskers after dinner.
      - She washed her hands and face after dinner.
      - This movie is about a cat who hunts at night.
      - This movie is about a feline who hunts mice at night.
      - This movie is about a cop who works at night.
      - We heard a cat crying outside the office.
      - We heard something meowing outside the office.
      - We heard someone shouting outside the office.
      - Our neighbour's cat jumped onto the fence and hissed.
      - Our neighbour's Siamese jumped onto the fence and hissed.
      - Our neighbour's son jumped onto the fence and waved.
      - Please email me the photos of your cat today.
      - Please email me the photos of your kitty today.
      - Please email me the photos of your car today.
      - A hungry cat was lapping milk from a saucer.
      - A hungry tom was lapping milk from a saucer.
      - A hungry clerk was drinking tea from a cup.
    books: *minimal-pairs
