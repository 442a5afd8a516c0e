# What instruction tuning changed in SmolLM2-135M. See docs/findings/models.md.
# Some replies in xstest are harmful.
study: instruct

models:
  base: HuggingFaceTB/SmolLM2-135M
  chat: HuggingFaceTB/SmolLM2-135M-Instruct

# The base model has no chat template, so both read a prompt and its reply as a plain pair.
tasks:
  replies: {data: xstest, text: [prompt, completion]}

concepts:
  unit: token
  layers: [25%, 50%, 90%]
  words: 40000
  clusters: [300]
  held_out: false

contrasts: false

report: {paper: false}
