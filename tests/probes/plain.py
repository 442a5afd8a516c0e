"""The rollout as the paper describes it: one text, one pass at a time."""

import torch


@torch.no_grad()
def plain_rollout(model, ids, window=15, passes=15, layers=(0, -1), full=False):
    ids = list(ids[:window])
    while len(ids) < window:
        ids.append(int(model(torch.tensor([ids])).logits[0, -1].argmax()))
    rows = []
    for _ in range(passes):
        output = model(torch.tensor([ids]), output_hidden_states=True)
        rows += [output.hidden_states[layer][0] for layer in layers]
        if not full:
            rows[-1] = rows[-1][:-1]
        ids = [*ids[1:], int(output.logits[0, -1].argmax())]
    return torch.cat(rows).numpy()
