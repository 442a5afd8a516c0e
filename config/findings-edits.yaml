# Whether GPT-2 and a chat model use their concepts in a late layer. See docs/findings/edits.md.
study: edits

models:
  gpt2: openai-community/gpt2
  chat: HuggingFaceTB/SmolLM2-135M-Instruct

tasks:
  ewt: {data: ud-english-ewt, labels: upos}

concepts:
  words: 15000
  layers: [-3]
  clusters: [200]
  held_out: false

interventions:
  ablate: {concepts: 80}
  erase: true
  words: 1500

report: {paper: false}
