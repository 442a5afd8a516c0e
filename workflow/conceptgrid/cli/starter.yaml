# `conceptgrid run` in this folder uses this file; `conceptgrid plan` shows what it would take.
# Paths are relative to the folder you run in. config/README.md in conceptgrid's repository
# describes every key. A language model wrote the example's text, and its tags are model-labelled.

# study: mine                # tables and figures go under results/mine/

models:                      # your name for it: a Hugging Face hub name, or a folder
  distilbert: distilbert/distilbert-base-cased
  # gpt2: openai-community/gpt2
  # chat: {name: HuggingFaceTB/SmolLM2-135M-Instruct, dtype: bfloat16}

tasks:                       # `conceptgrid inspect FILE` shows how a file is read
  pos: {data: example.conllu, labels: xpos}      # one file is split 80/10/10
  # ewt: {data: ud-english-ewt, labels: upos}    # a named data set is downloaded
  # reviews: {data: {train: a.csv, test: b.csv}, text: review, labels: stars}

concepts:                    # cluster the words' vectors, and align the clusters with the tags
  variants: [base]           # add `tuned` to fine-tune each model on each task first
  layers: [0, 50%, -1]       # or `all`; 0 is the embeddings, -1 the last layer
  algorithms: [kmeans]       # also ward, leaders and sae
  clusters: [100]            # 600 suits 50,000 words or more
  # frequency: {cap: 20}     # keep "the" and commas from crowding out the other words
  # words: 50000             # use only this many words
  # held_out: {split: validation}                # score there until your settings are chosen
  # phrases: true            # also cluster frequent runs of 2 to 5 words
  # thetas: [0.95, 0.9]      # the share of a concept that must match one tag

# descriptions:              # a small chat model describes the largest concepts
#   layers: [50%]
#   concepts: 20

# interventions:             # does the model use its concepts? Ablate, steer and erase them
#   layers: [50%]

# tuning:
#   epochs: 3

# contrasts: true            # which concepts set the labels of your texts apart?

# probes:                    # train classifiers on the hidden states of labelled texts
#   models: [gpt2]
#   tasks: [reviews]
#   monitor: {false_alarms: [0.05]}              # to halt the model as it writes
