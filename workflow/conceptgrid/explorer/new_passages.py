"""The concepts in some new passages, and what a classifier's answer for each rests on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conceptgrid.cluster.codes import NO_UNIT, Codes
from conceptgrid.concepts.choosing import ChosenClusterings
from conceptgrid.concepts.profiles.stored import read_concept_profiles
from conceptgrid.corpus.content import Content, spelled
from conceptgrid.errors import InputError
from conceptgrid.interventions.answers import Answer, ModelAnswer, ProbeAnswer
from conceptgrid.interventions.directions import Geometry
from conceptgrid.interventions.heads import objective, tuned_on_words
from conceptgrid.interventions.reasons import reasons
from conceptgrid.models.runtime import Runtime
from conceptgrid.probes.stored import Probe
from conceptgrid.tuning.task_model import TaskModel

Entry = dict[str, Any]
"""A part of the explanation's JSON."""


class NewPassages:
    """Reads passages as the study read its own, and encodes their rows in each chosen layer."""

    def __init__(
        self,
        choice: ChosenClusterings,
        runtime: Runtime,
        contents: Sequence[Content],
        tokenized: bool,
    ) -> None:
        self._choice, self._runtime, self._contents = choice, runtime, contents
        self._names = choice.names()
        self._reading = reading = choice.found[max(choice.found)].reading
        self._words = words = reading.table(contents, runtime, tokenized)
        self._bounds = np.searchsorted(words.sentence, np.arange(len(contents) + 1))
        for number in np.flatnonzero(np.diff(self._bounds) == 0).tolist():
            where = f"a turn of {' or '.join(reading.roles)}" if reading.roles else "its reply"
            raise InputError(
                f"Sentence {number + 1} has no words in {where}, which these concepts are of. "
                "Give a conversation that has some, with --records."
            )
        self._places = reading.places(contents, words, tokenized)
        encoded = runtime.encode_rows(words)
        self._vectors = runtime.vectors(encoded, choice.found, choice.place["pooling"])
        self._codes, self._entries = dict[int, Codes](), dict[int, list[Entry]]()
        for layer, found in choice.found.items():
            self._codes[layer] = codes = found.encode(words, runtime, self._vectors[layer])
            self._entries[layer] = self._described(layer, self._vectors[layer], codes)
        self._geometry = {layer: Geometry(found) for layer, found in choice.found.items()}

    def concepts(self) -> list[Entry]:
        """Describe each passage by the concepts of its words or tokens, and of its phrases."""
        places = self._places
        rows = [
            {"word": word, "start": int(places.start[row]), "end": int(places.end[row])}
            | {"role": places.role[row], "layers": [each[row] for each in self._entries.values()]}
            for row, word in enumerate(self._words.word)
        ]
        sentences = [
            {"text": spelled(content), "words": rows[self._rows(number)]}
            for number, content in enumerate(self._contents)
        ]
        if self._choice.layers["unit"].iloc[0] == "phrase":
            self._add_phrases(sentences)
        return sentences

    def reasons(self, number: int, probe: Probe | None, word: int | None) -> list[Entry]:
        """For each layer, say what the answer for one passage rests on."""
        rows, found = self._rows(number), []
        for layer, geometry in self._geometry.items():
            answer = self._answer(number, layer, probe, word)
            own = reasons(answer, geometry, self._codes[layer][rows])
            for each, entry in zip(own["words"], self._entries[layer][rows], strict=True):
                each["concept"] = entry["concept"]
            for each in own["concepts"]:
                each["name"] = self._names.get((layer, each["concept"]))
            found.append({"layer": layer} | own)
        return found

    def _rows(self, number: int) -> slice:
        return slice(*self._bounds[number : number + 2].tolist())

    def _described(self, layer: int, vectors: np.ndarray, codes: Codes) -> list[Entry]:
        """Give each row its best concept, if it has one, and all its active units."""
        found = self._choice.found[layer]
        profiles = read_concept_profiles(found.profile)
        typical = {each["concept"]: each["typical_words"] for each in profiles}
        best, entries = found.assign(vectors, codes), []
        for row, concept in enumerate(best.concept.tolist()):
            own = slice(*codes.indptr[row : row + 2])
            units = zip(codes.indices[own].tolist(), codes.data[own].tolist(), strict=True)
            active = [
                {"concept": unit, "name": self._names.get((layer, unit))}
                | {"strength": round(strength, 4)}
                for unit, strength in sorted(units, key=lambda each: -each[1])
            ]
            entries.append(
                {
                    "layer": layer,
                    "concept": None if concept == NO_UNIT else concept,
                    "name": self._names.get((layer, concept)),
                    "typical_words": typical.get(concept, []),
                    "confidence": round(float(best.confidence[row]), 3),
                    "far": bool(best.far[row]),
                    "active": active,
                }
            )
        return entries

    def _add_phrases(self, sentences: list[Entry]) -> None:
        """Add the runs of words that are spelled as a clustered phrase is."""
        first, phrases, spans = next(iter(self._choice.found.values())), [], []
        for number, sentence in enumerate(sentences):
            rows = self._rows(number)
            words, sentence["phrases"] = self._words.word[rows], []
            for span in first.phrases_in(words):
                spans.append(slice(rows.start + span.start, rows.start + span.stop))
                place = {"position": span.start, "length": span.stop - span.start}
                phrases.append({"phrase": " ".join(words[span]), **place, "layers": []})
                sentence["phrases"].append(phrases[-1])
        if not phrases:
            return
        for layer, found in self._choice.found.items():
            means = np.stack([self._vectors[layer][span].mean(axis=0) for span in spans])
            entries = self._described(layer, means, found.dictionary.encode(means))
            for phrase, entry in zip(phrases, entries, strict=True):
                phrase["layers"].append(entry)

    def _answer(self, number: int, layer: int, probe: Probe | None, word: int | None) -> Answer:
        runtime, rows = self._runtime, np.arange(*self._bounds[number : number + 2])
        words, places = self._words.take(rows), self._places.take(rows)
        if probe:
            return ProbeAnswer(probe, runtime, self._contents[number], places)
        assert isinstance(runtime, TaskModel)
        if objective(runtime) == "label":
            # A classifier gets running text as it did in training, even if the study read words.
            if runtime.splitter.tokenizer.is_fast and not tuned_on_words(runtime.source):
                words = replace(words, spans=places)
            return ModelAnswer(runtime, words, layer, None)
        if word is None or not 1 <= word <= len(words):
            numbered = ", ".join(f"{n} {each}" for n, each in enumerate(words.word, 1))
            raise InputError(f"This model tags words. Say with --word which: {numbered}.")
        return ModelAnswer(runtime, words, layer, word - 1)
