# The grid of Hawasly, Dalvi and Durrani with their settings, for a cluster with 500 GB nodes.
# Without the three `backend` keys it runs on ordinary ones. The corpora are licensed or have no
# pinned address: put your copies at the paths below, in any format that docs/data.md lists.

study: paper-concepts

models:
  bert: google-bert/bert-base-cased
  roberta: FacebookAI/roberta-base
  xlm-r: FacebookAI/xlm-roberta-base

tasks:
  pos: # Penn Treebank
    data: {train: data/ptb/train, validation: data/ptb/dev, test: data/ptb/test}
  ccg: # CCGbank
    data: {train: data/ccgbank/train, validation: data/ccgbank/dev, test: data/ccgbank/test}
  sem: # Parallel Meaning Bank
    data: {train: data/pmb/train, validation: data/pmb/dev, test: data/pmb/test}

concepts:
  variants: [base, tuned]
  layers: all
  pooling: last
  clusters: [600]
  algorithms:
    - {name: kmeans, backend: scikit-learn, restarts: 10}
    # The paper's subsets had 222,000 to 245,000 words, depending on the task.
    - {name: ward, backend: scikit-learn, words: 245000}
    - {name: leaders, backend: annoy, groups: 245000}
