# Whether GPT-2 and a chat model can be steered by their concepts. See docs/findings.md.
study: steering

models:
  gpt2: {name: openai-community/gpt2, start_token: true}
  chat: {name: HuggingFaceTB/SmolLM2-135M-Instruct, start_token: true}

tasks:
  ewt: {data: ud-english-ewt, labels: upos}

concepts:
  words: 15000
  layers: [25%]
  clusters: [200]
  algorithms: [{name: kmeans, scale: standard}]
  held_out: false

interventions:
  steer: {concepts: 20, strengths: [0.5]}
  words: 1000

report: {paper: false}
