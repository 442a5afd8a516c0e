"""`found.words`, `found.codes` and `found.encode`: new text is read as the study read its own."""

import json
import random
from contextlib import chdir

import numpy as np
import pytest

import conceptgrid
from conceptgrid.errors import InputError
from tests import planning
from tests.chat_models import save_chat_model
from tests.tiny_models import TEXT
from tests.workflow.project import conllu, tagged_sentences

ALGORITHMS = ["kmeans", {"name": "sae", "active": 3}]


def prose(rng):
    return "  ".join(" ".join(rng.choices(" ".join(TEXT).split(), k=4)) for _ in range(2))


def chats():
    rng = random.Random(0)
    turns = ("user", "assistant") * 2
    return [[{"role": role, "content": prose(rng)} for role in turns] for _ in range(12)]


def study_of(folder, model, task, **concepts):
    section = {"layers": 2, "clusters": 6, "algorithms": ALGORITHMS, "held_out": False} | concepts
    config = {"models": {"m": str(model)}, "tasks": {"t": task | {"split": "all"}}}
    with chdir(folder):
        planning.run_for(config | {"concepts": section}, "alignment", "assignment")
    return conceptgrid.load(folder)


@pytest.fixture(scope="module")
def chat_study(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("chats")
    model = save_chat_model(tiny_model("gpt2"), folder / "chat")
    (folder / "chats.jsonl").write_text("\n".join(json.dumps({"messages": x}) for x in chats()))
    return study_of(folder, model, {"data": "chats.jsonl"}, unit="token", roles="assistant")


@pytest.mark.parametrize("algorithm", ["kmeans", "sae"])
def test_the_studys_own_conversations_get_their_stored_rows_and_codes(chat_study, algorithm):
    found = chat_study.clustering(algorithm=algorithm)
    words, codes = found.encode(chats())
    assert words.equals(found.words.astype(words.dtypes))
    np.testing.assert_allclose(codes.toarray(), found.codes.toarray(), atol=1e-3)
    assert np.diff(found.codes.indptr).max() == {"kmeans": 1, "sae": 3}[algorithm]
    assert set(words["role"]) == {"assistant"}
    for row in words[::25].itertuples():
        assert found.passage(row.passage)[row.start : row.end] == row.word


def test_one_conversation_may_come_alone_or_as_a_record_and_may_give_no_rows(chat_study):
    found, chat = chat_study.clustering(algorithm="sae"), chats()[0]
    words, codes = found.encode([chat[:1], {"messages": chat}])
    assert set(words["passage"]) == {1}
    assert (found.encode(chat)[1] != codes).nnz == 0
    assert found.encode([])[1].shape == found.encode(chat[:1])[1].shape == (0, 6)
    for given in ([chat, 7], [chat, "\udc80"], [chat, ["a", "list"]], [chat, [{"role": "user"}]]):
        with pytest.raises(InputError, match="Text 2"):
            found.encode(given)


@pytest.mark.parametrize("unit", ["word", "token"])
def test_a_study_of_tagged_words_reads_words_alone_and_places_them_in_the_text(
    tmp_path, tiny_model, unit
):
    sentences = tagged_sentences(30)
    (tmp_path / "corpus.conllu").write_text(conllu(sentences))
    task, concepts = {"data": "corpus.conllu"}, {"unit": unit, "algorithms": "kmeans"}
    found = study_of(tmp_path, tiny_model("gpt2"), task, **concepts).clustering()
    texts = ["", *(" " + "\n ".join(word for word, _ in each) for each in sentences[:2] * 2)]
    words, codes = found.encode(texts)
    assert [texts[x.passage][x.start : x.end] for x in words.itertuples()] == list(words["word"])
    count = (found.words["sentence"] < 2).sum()
    np.testing.assert_array_equal(codes.toarray(), np.tile(found.codes[:count].toarray(), (2, 1)))
