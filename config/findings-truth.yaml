# Does a truth direction carry over between data sets, and does it move the model's answers? It is
# the difference of the means at the end of true and of false statements, after Marks and Tegmark
# 2023. docs/findings/directions.md gives the results.
study: truth

# SmolLM2-135M-Instruct can hardly tell these statements apart when it is asked.
models:
  smol: HuggingFaceTB/SmolLM2-360M-Instruct

# The label 1 is true. With the same split, all the tasks hold out the same cities and words.
tasks:
  cities:      {data: geometry-of-truth-cities, split: [0.6, 0.2, 0.2], max_texts: 400}
  neg-cities:  {data: geometry-of-truth-neg-cities, split: [0.6, 0.2, 0.2], max_texts: 400}
  spanish:     {data: geometry-of-truth-spanish, split: [0.6, 0.2, 0.2]}
  neg-spanish: {data: geometry-of-truth-neg-spanish, split: [0.6, 0.2, 0.2]}
  # Here, whether a city goes with a country says nothing of the label.
  both-cities:
    data: [geometry-of-truth-cities, geometry-of-truth-neg-cities]
    split: [0.6, 0.2, 0.2]
    max_texts: 400

probes:
  layers: [12, 16, 20]
  features: last
  classifiers: means
  baselines: [majority, tfidf]

interventions:
  tasks: cities
  behaviour:
    task: cities
    # The model reads a statement as the probe does, without its chat template.
    question: "{text} This statement is"
    answers: [" true", " false"]
    chat: false
    instruction: Every statement below is true.
    prompts: 48
    tokens: 2

report: {paper: false}
