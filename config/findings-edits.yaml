# Whether GPT-2 and a chat model use their concepts in a late layer. See docs/findings.md.
study: edits

models:
  gpt2: {name: openai-community/gpt2, start_token: true}
  chat: {name: HuggingFaceTB/SmolLM2-135M-Instruct, start_token: true}

tasks:
  ewt: {data: ud-english-ewt, labels: upos}

concepts:
  words: 15000
  layers: [-3]
  clusters: [200]
  algorithms: [{name: kmeans, scale: standard}]
  held_out: false

interventions:
  ablate: {concepts: 80}
  steer: {concepts: 20, strengths: [0.5]}
  erase: true
  words: 1500

report: {paper: false}
