// Examples of a concept over the whole range of its strength.

import { counted, h } from "#dom.js";
import { evenlySpaced, exampleList } from "#examples.js";
import { card, note } from "#parts.js";
import { grouped } from "#rows.js";
import { rowNoun } from "#wording.js";

const BANDS = 4;
const EXAMPLES = 3;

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
  const leading = rows.filter((row) => cell.strongest[row] === concept.concept).length;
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
