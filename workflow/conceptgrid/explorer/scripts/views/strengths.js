// Examples of a concept over the whole range of its strength.

import { counted, h, isolated, roughly } from "#dom.js";
import { evenlySpaced, exampleList, indexedExample } from "#examples.js";
import { card, itemList, note } from "#parts.js";
import { grouped } from "#rows.js";
import { rowNoun } from "#wording.js";

const BANDS = 4;
const EXAMPLES = 3;

/** The examples that an index keeps, the most typical first. */
export function rangeCard(cell, { examples, peak }) {
  if (!examples.length) return null;
  const byDistance = examples.every((each) => each.distance !== null);
  const item = (example) => [
    h("span.distance", roughly(byDistance ? example.distance : example.strength)),
    h(
      "div",
      indexedExample(cell, example, !byDistance && Math.min(1, example.strength / peak)),
      example.role !== null && note(isolated(example.role)),
    ),
  ];
  const range = byDistance
    ? "from the nearest to the furthest"
    : `from its peak of ${roughly(peak)} to the weakest`;
  return card(
    `Examples by ${byDistance ? "distance from its centre" : "strength"}`,
    note(`They are drawn from the whole index, ${range}.`),
    h("div.range", itemList(examples.map(item))),
  );
}

/** Without an index: the fitted rows, in bands. */
export async function strengthCard(cell, concept, { rows, strengths }) {
  const noun = rowNoun(cell.place);
  const strongestFirst = rows.toSorted((a, b) => strengths.get(b) - strengths.get(a));
  const bands = grouped(strongestFirst, (row) => Math.ceil(BANDS * strengths.get(row)));
  const section = async ([band, own]) => {
    const title = `${(100 * (band - 1)) / BANDS}% to ${(100 * band) / BANDS}% of its peak`;
    const shown = band === BANDS ? own.slice(0, EXAMPLES) : evenlySpaced(own, EXAMPLES);
    return h(
      "section.sense.band",
      h("h3", h("span.share", counted(own.length, noun)), title),
      await exampleList(cell, shown, { key: "strength", strengths }),
    );
  };
  const { leading } = concept;
  return card(
    "Examples by strength",
    note(
      `Its peak is ${concept.peak}, and a darker shade is stronger. `,
      leading
        ? `It is the strongest concept of ${counted(leading, noun)}.`
        : `It is never a ${noun}'s strongest concept.`,
    ),
    h("div.bands", await Promise.all([...bands].map(section))),
  );
}
