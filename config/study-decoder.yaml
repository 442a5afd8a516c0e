# Part-of-speech concepts in GPT-2 as it comes, on the 50,000 words of study-encoders.yaml.
study: decoder
seeds: [0, 1, 2]

models:
  gpt2: {name: openai-community/gpt2, start_token: false}

tasks:
  pos: {data: ud-english-ewt, labels: xpos}

concepts:
  words: 50000
  layers: [12]
  algorithms:
    - {name: kmeans, layers: [0, 3, 6, 9, 12], scale: none}
    # A few of GPT-2's dimensions dwarf the others.
    - {name: kmeans-standard, method: kmeans, scale: standard}
    - {name: leaders, groups: 12500, seeds: [0], scale: none}
    - {name: ward-quarter, method: ward, words: 12500, seeds: [0], scale: none}
    - {name: ward, seeds: [0], scale: none}

report: {explorer: false}
