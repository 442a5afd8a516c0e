# The example: what does a small model make of advice on health, cooking, money and travel?
# docs/tutorial.md goes through its results, and README.md in this folder has every key.
# A language model wrote the text, and its subjects and tags are model-labelled.

models:                                        # your name for it: a hub name, or a folder
  distilbert: distilbert/distilbert-base-uncased
  chat: HuggingFaceTB/SmolLM2-360M-Instruct

tasks:
  # Words with their parts of speech. Naming the sources asks what differs between them.
  advice:
    sources:
      - {name: health, data: resources/advice/health.tagged}
      - {name: cooking, data: resources/advice/cooking.tagged}
      - {name: money, data: resources/advice/money.tagged}
      - {name: travel, data: resources/advice/travel.tagged}
    labels: part-of-speech                     # what the tags are called in the results
    parallel: false                            # the sources are not translations of each other
    split: [0.6, 0.15, 0.25]                   # fit on train, choose on validation, report on test
  # The same sentences, each with a label: is it about health?
  health:
    data: resources/advice/sentences.csv
    labels: subject
    label_map: {health: health, cooking: other, money: other, travel: other}
    split: [0.6, 0.15, 0.25]

# What is in there? Cluster the model's states at the words. Each cluster is a concept.
concepts:
  models: [distilbert]
  layers: [3, 5]                               # of 6: grammar is clearer in 3, and topics in 5
  frequency: {cap: 20}                         # so that "the" and commas do not crowd out the rest
  clusters: [150]                              # broad concepts, to read
  algorithms:                                  # there are also leaders and sae
    - kmeans
    - {name: ward, clusters: [400]}            # finer concepts, to tell the tags apart

# The chat model describes the themes and the largest concepts. Each description is then tested.
descriptions:
  model: chat
  layers: [5]
  algorithms: [kmeans]
  concepts: 20

# Does the model use them? Push its states towards a concept, and compare with other pushes.
interventions:
  layers: [5]
  algorithms: [kmeans]
  steer: {concepts: 8}
  words: 1000

# Can the chat model's states tell that a text is about health, and halt it as it writes one?
probes:
  models: [chat]
  layers: [3]                                  # of 32: a topic shows early, and that saves time
  features: [mean]                             # a text is the mean of its tokens' states
  classifiers: [logistic]
  baselines: [tfidf]                           # a classifier that sees only the text's characters
  positive: {health: health}                   # the task, and the label to halt on
  monitor: {false_alarms: [0.05]}              # it may halt 5% of the other texts
