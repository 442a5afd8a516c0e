// What editing a concept does to the model.

import { barChart } from "#bars.js";
import { GREY } from "#charts.js";
import { counted, fixed, h, isolated } from "#dom.js";
import { figureCard, note, sideBySide } from "#parts.js";
import { quoted } from "#quoting.js";
import { rowNoun } from "#wording.js";

const KINDS = {
  ablate: {
    title: () => "Removing it",
    control: "random edits of the same length",
    caption: (noun) =>
      `Its direction is removed at its held-out ${noun}s. The rise is for each such ${noun}.`,
  },
  steer: {
    title: ({ strength }) => `Steering by it, at strength ${strength}`,
    control: "other directions",
    caption: (_, passage) => `Its direction is added at every position of held-out ${passage}s.`,
  },
};

const VERDICTS = {
  "above control": "Above its control.",
  "not above control": "Not clearly above its control.",
  "too few cases": "Too few cases for a verdict.",
};

/** How far a concept's first effect of this kind exceeds its control; null on too few cases. */
export function excess(concept, kind) {
  const row = concept.effects?.find((each) => each.kind === kind && "effect_low" in each);
  return row ? row.effect - row.control : null;
}

export function effectCards(cell, concept) {
  const { model, task, variant, layer } = cell.place;
  const noun = rowNoun(cell.place);
  const card = (row) => {
    const { title, control, caption } = KINDS[row.kind];
    const content =
      "effect" in row
        ? measured(row, control, cell.passage)
        : note(`It has no held-out ${noun} to measure it by.`);
    const only = { model, task, variant, layer, concept: concept.concept };
    return figureCard(
      title(row),
      [content, row.prompt && sample(row)],
      caption(noun, cell.passage),
      "interventions",
      only,
    );
  };
  return concept.effects && sideBySide(concept.effects.map(card));
}

function measured(row, control, passage) {
  const range = "effect_low" in row ? { low: row.effect_low, high: row.effect_high } : null;
  const bars = [{ name: "this concept", value: row.effect, text: fixed(row.effect), range }];
  if ("control" in row)
    bars.push({ name: control, value: row.control, text: fixed(row.control), colour: GREY });
  const verdict = VERDICTS[row.verdict];
  const rest = ` On ${counted(row.sentences, passage)}, at a damage (KL) of ${fixed(row.kl)}.`;
  return [h("p.verdict", h("strong", verdict), rest), barChart(bars, `Rise in the ${row.measure}`)];
}

function sample({ prompt, plain, steered }) {
  const line = (name, text) =>
    h("p.sentence.sample", h("span.note", `${name}: `), quoted(isolated(text)));
  return [line("Given", prompt), line("Plain", plain), line("Steered", steered)];
}
