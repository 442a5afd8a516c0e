"""Tiny models with a chat template."""

import shutil

# As ChatML, with a system prompt of its own where none is given.
TEMPLATE = (
    "{% if messages[0].role != 'system' %}<s>a cat</s>{% endif %}"
    "{% for m in messages %}<s>{{ m.role[0] }}\n{{ m.content | trim }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>a\n{% endif %}"
)
# As DeepSeek R1's: a saved reply loses its reasoning, and a new one starts inside <think>.
OPENS_THOUGHTS = (
    "{% for m in messages %}<s>{{ m.role[0] }}\n{{ m.content.split('</think>')[-1] }}</s>"
    "{% endfor %}{% if add_generation_prompt %}<s>a\n<think>\n{% endif %}"
)
# As Mistral's: the system prompt goes into the last turn of the user.
MOVES_SYSTEM = (
    "{% for m in messages[1:] %}<s>{{ m.role[0] }}\n"
    "{% if m.role == 'user' and loop.revindex <= 2 %}{{ messages[0].content }}\n{% endif %}"
    "{{ m.content }}</s>{% endfor %}"
)


def save_chat_model(body, folder, template=TEMPLATE):
    from tokenizers.decoders import ByteLevel
    from transformers import AutoTokenizer

    shutil.copytree(body, folder)
    tokenizer = AutoTokenizer.from_pretrained(body)
    tokenizer.backend_tokenizer.decoder, tokenizer.chat_template = ByteLevel(), template
    tokenizer.save_pretrained(folder)
    return folder
