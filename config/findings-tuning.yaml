# Whether tuning helps on held-out words, and what random weights give.
# See docs/findings/models.md.
study: tuning
seeds: [0, 1, 2]

models:
  bert: google-bert/bert-base-cased

tasks:
  ewt: {data: ud-english-ewt, labels: xpos}

tuning: {words: 20000, validation_words: 3000, epochs: 1, learning_rate: 1.0e-4, batch_pieces: 256}

concepts:
  variants: [base, tuned, untrained]
  words: 20000
  layers: [12]
  held_out: {words: 10000}

report: {paper: false}
