// The cells of the grid of concepts, and their data.

import { address, carried } from "#address.js";
import { nearestEntry } from "#controls.js";
import { load, loadColumn, unpack } from "#data.js";
import { h, isolated } from "#dom.js";
import { nameOf } from "#names.js";
import { quoted } from "#quoting.js";
import { grouped, picked, varies } from "#rows.js";

export const AXES = [
  "model",
  "task",
  "variant",
  "labels",
  "pooling",
  "site",
  "algorithm",
  "clusters",
  "seed",
  "layer",
];

export function placeOf(cell) {
  return picked(cell.place, AXES);
}

/** The asked cell. Where the address is silent: the last layer, and the first of all else. */
export function findCell(study, asked) {
  const deepestFirst = study.cells.toSorted((a, b) => b.place.layer - a.place.layer);
  return nearestEntry(deepestFirst, AXES, { ...study.cells[0].place, layer: null, ...asked });
}

/** Open the cell that a view is about. The tabs then lead to it too. */
export function enterCell(cell) {
  carried.set("cells", placeOf(cell));
  return openCell(cell);
}

/** The cells that differ from this one only on `axis`, itself included. */
export function cellsAlong(study, cell, axis) {
  const same = (other) => AXES.every((key) => key === axis || other.place[key] === cell.place[key]);
  return study.cells.filter(same).sort((a, b) => a.place.layer - b.place.layer);
}

/** For each other model, its cell of the same words at the nearest share of the depth. */
export function cellsOfOtherModels(study, cell) {
  const kept = AXES.filter((key) => key !== "model" && key !== "layer");
  const gap = (other) => Math.abs(other.depth - cell.depth);
  const others = study.cells.filter(
    ({ place, files }) =>
      place.model !== cell.place.model &&
      files.text === cell.files.text &&
      kept.every((key) => place[key] === cell.place[key]),
  );
  const models = grouped(others, (other) => other.place.model);
  return [...models.values()].map((own) => own.sort((a, b) => gap(a) - gap(b))[0]);
}

/** For a title: the pooling, where the rows have several, and any site but the usual one. */
export function reading(rows, { pooling, site }) {
  const inside = rows.some((row) => row.site !== "residual");
  return [varies(rows, "pooling") && `${pooling} pooling`, inside && site].filter(Boolean);
}

export function describeCell(study, { place }, withLayer = true) {
  const places = study.cells.map((cell) => cell.place);
  return [
    `${place.model} (${place.variant})`,
    place.labels ? `${place.task} (${place.labels})` : place.task,
    withLayer && `layer ${place.layer}`,
    ...reading(places, place),
    place.unit === "phrase" && "words and phrases",
    place.algorithm,
    `K = ${place.clusters}`,
    varies(places, "seed") && `seed ${place.seed}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** A Map from each concept's number to its record. */
export function loadConcepts(cell) {
  return load(cell.files.concepts, (list) => new Map(list.map((each) => [each.concept, each])));
}

/** The cell with its `concepts`, and for each word of the corpus its `text`, `tags`, `sources` and
 * `members` (the word's concept, or -1 if it was not clustered). */
export async function openCell(cell) {
  const [concepts, text, tags, sources, members] = await Promise.all([
    loadConcepts(cell),
    loadColumn(cell.files.text),
    cell.files.tags && loadColumn(cell.files.tags),
    cell.files.sources && loadColumn(cell.files.sources),
    load(cell.files.members, unpack),
  ]);
  return { ...cell, concepts, text, tags, sources, members };
}

export function rowsWhere(numbers, test) {
  const rows = [];
  for (let row = 0; row < numbers.length; row++) if (test(numbers[row])) rows.push(row);
  return rows;
}

export function valueAt(column, row) {
  return column?.names[column.numbers[row]] ?? null;
}

export function conceptAddress(cell, number) {
  return address("concept", { ...placeOf(cell), concept: number });
}

export function conceptLink(cell, concept) {
  const href = conceptAddress(cell, concept.concept);
  return h("a.concept", { href }, h("span.number", `#${concept.concept}`), " ", nameOf(concept));
}

export function wordAddress(cell, word) {
  return address("word", { ...placeOf(cell), word });
}

const WORDS_AROUND = 14;

/** How many words a row of the corpus spans. A phrase's row follows that of its first word. */
export function lengthAt(cell, row) {
  return cell.text.lengths?.[row] ?? 1;
}

/** The sentence around a row of the corpus, with its words marked and its tag beside them. */
export function sentenceAt(cell, row) {
  const { bounds } = cell.text;
  const next = bounds.findIndex((bound) => bound > row);
  const [before, after] = [[], []];
  for (let each = bounds[next - 1]; each < bounds[next]; each++) {
    if (lengthAt(cell, each) === 1) (each <= row ? before : after).push(valueAt(cell.text, each));
  }
  before.pop();
  after.splice(0, lengthAt(cell, row) - 1);
  const [word, tag] = [valueAt(cell.text, row), valueAt(cell.tags, row)];
  const words = [
    before.length > WORDS_AROUND && "…\u00a0",
    `${before.slice(-WORDS_AROUND).join(" ")} `,
    h("a", { href: wordAddress(cell, word) }, h("mark", word)),
    tag !== null && h("sub", isolated(tag)),
    ` ${after.slice(0, WORDS_AROUND).join(" ")}`,
    after.length > WORDS_AROUND && "\u00a0…",
  ];
  return h("p.sentence", { dir: "auto" }, quoted(words));
}
