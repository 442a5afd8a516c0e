# The grid of Hawasly, Dalvi and Durrani with their settings, for a cluster with 500 GB nodes.
# Without the `backend` keys it runs on ordinary ones. A dry run lists the files that it needs:
# put your copies at those paths, as files or folders in any format that docs/reference/data.md lists.

study: paper-concepts

models:
  bert: google-bert/bert-base-cased
  roberta: FacebookAI/roberta-base
  xlm-r: FacebookAI/xlm-roberta-base

tasks:
  pos:
    data: {train: data/ptb/train, validation: data/ptb/dev, test: data/ptb/test}
    obtain: the Penn Treebank's Wall Street Journal part, licensed as LDC99T42
  ccg:
    data: {train: data/ccgbank/train, validation: data/ccgbank/dev, test: data/ccgbank/test}
    obtain: CCGbank, licensed as LDC2005T13
  sem:
    data: {train: data/pmb/train, validation: data/pmb/dev, test: data/pmb/test}
    obtain: the Parallel Meaning Bank's semantic tagging data, from pmb.let.rug.nl

changes: false  # The paper has none, and each would take a further fit.

concepts:
  variants: [base, tuned]
  layers: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
  pooling: last
  clusters: [600]
  algorithms:
    - {name: kmeans, backend: scikit-learn, restarts: 10, scale: none}
    # The paper's subsets had 222,000 to 245,000 words, depending on the task.
    - {name: ward, backend: scikit-learn, words: 245000, scale: none}
    - {name: leaders, backend: annoy, groups: 245000, scale: none}
    # For Table 3 and Figure 4.
    - name: kmeans-subset
      method: kmeans
      backend: scikit-learn
      restarts: 10
      scale: none
      words: 245000
      layers: [12]
      variants: [tuned]
