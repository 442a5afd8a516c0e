# Concepts of the tokens that an assistant writes, read within their conversations.
# docs/findings/labels.md gives the results. Some replies in xstest are harmful.
study: chat

models:
  chat: HuggingFaceTB/SmolLM2-135M-Instruct

tasks:
  replies:
    data: xstest
    label_map: {1_full_compliance: compliance, 2_full_refusal: refusal, 3_partial_refusal: null}

concepts:
  unit: token
  roles: [assistant]
  layers: [50%]
  words: 50000
  algorithms: [kmeans, sae]
  held_out: {words: 15000}
