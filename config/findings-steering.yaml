# Whether GPT-2 and a chat model can be steered by their concepts. See docs/findings/edits.md.
study: steering

models:
  gpt2: openai-community/gpt2
  chat: HuggingFaceTB/SmolLM2-135M-Instruct

tasks:
  ewt: {data: ud-english-ewt, labels: upos}

concepts:
  words: 15000
  layers: [25%]
  clusters: [200]
  held_out: false

interventions:
  steer: {concepts: 20, damage: 0.2}
  words: 1000

report: {paper: false}
