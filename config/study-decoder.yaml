# Part-of-speech concepts in GPT-2, on the 50,000 words of study-encoders.yaml.
study: decoder
seeds: [0, 1, 2]

models:
  gpt2: openai-community/gpt2

tasks:
  pos: {data: ud-english-ewt, labels: xpos}

tuning: {words: 50000, epochs: 2, learning_rate: 1.0e-4, precision: bfloat16, validation_words: 3000}

concepts:
  variants: [base, tuned]
  words: 50000
  layers: [12]
  algorithms:
    - {name: kmeans, layers: [0, 3, 6, 9, 12]}
    # A few of GPT-2's dimensions dwarf the others.
    - {name: kmeans-standard, method: kmeans, scale: standard}
    - {name: leaders, groups: 12500, seeds: [0], variants: [tuned]}
    - {name: ward-quarter, method: ward, words: 12500, seeds: [0], variants: [tuned]}
    - {name: ward, seeds: [0], variants: [tuned]}

report: {explorer: false}
