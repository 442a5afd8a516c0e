// Where the rows of a concept lie in the neighbouring clusterings.

import {
  cellsAlong,
  cellsOfOtherAlgorithms,
  cellsOfOtherModels,
  conceptLink,
  hasSameRows,
  openCell,
} from "#cells.js";
import { fixed, h } from "#dom.js";
import { NO_CONCEPT, NOT_CLUSTERED, overlaps } from "#members.js";
import { card, hiddenUntilClicked, itemList, largestShares, note } from "#parts.js";
import { largestFirst } from "#rows.js";
import { rowNoun } from "#wording.js";

const MOST_OVERLAPS = 5;

export async function flowCard(study, cell, rows) {
  const noun = rowNoun(cell.place);
  const flow = async ([entry, title]) => {
    const content = hasSameRows(entry, cell)
      ? await comparison(cell, await openCell(entry), rows, title)
      : note(`It divides the text into other ${noun}s, so these cannot be followed there.`);
    return h("section.flow", { "aria-label": title }, h("h3", title), content);
  };
  const flows = await Promise.all(neighbours(study, cell).map(flow));
  return flows.length > 0 && card(`Where its ${noun}s go`, h("div.flows", flows));
}

/** [cell, title] for each clustering that differs from this one in one respect. */
function neighbours(study, cell) {
  const { layer, variant } = cell.place;
  const others = (axis) =>
    cellsAlong(study, cell, axis).filter((other) => other.place[axis] !== cell.place[axis]);
  const before = others("layer").findLast((other) => other.place.layer < layer);
  const after = others("layer").find((other) => other.place.layer > layer);
  const base = variant === "tuned" ? "Before tuning" : "After training";
  const variants = { base, tuned: "After tuning", untrained: "With random weights" };
  const near = [
    before && [before, `Previous layer (${before.place.layer})`],
    after && [after, `Next layer (${after.place.layer})`],
    ...others("variant").map((other) => [other, variants[other.place.variant]]),
    ...cellsOfOtherModels(study, cell).map((other) => [
      other,
      `In ${other.place.model}, layer ${other.place.layer}`,
    ]),
  ].filter(Boolean);
  const alike = [
    ...cellsOfOtherAlgorithms(study, cell).map((other) => {
      const { algorithm, clusters } = other.place;
      const size = clusters > 0 && clusters !== cell.place.clusters ? `, K = ${clusters}` : "";
      return [other, `With ${algorithm}${size}`];
    }),
    ...others("seed").map((other) => [other, `With seed ${other.place.seed}`]),
  ].filter(([other]) => other.files.members !== cell.files.members);
  return [...near, ...alike];
}

async function comparison(cell, other, rows, title) {
  const label = (number) => {
    if (number === NOT_CLUSTERED) return h("span.note", "not clustered");
    if (number === NO_CONCEPT) return h("span.note", "in no concept");
    return conceptLink(other, other.concepts.get(number));
  };
  const groups = largestFirst(rows, (row) => other.strongest[row]);
  const shares = largestShares(groups, label, "concepts", rows.length);
  if (other.codes) {
    return [
      shares,
      note(`Each ${rowNoun(cell.place)} counts for its strongest concept.`),
      hiddenUntilClicked("Compare with all", () => overlapList(other, rows), title),
    ];
  }
  return [shares, other.place.model !== cell.place.model && (await partnerNote(other, rows))];
}

async function overlapList(other, rows) {
  const item = ([number, index]) => [
    h("span.distance", fixed(index, 2)),
    conceptLink(other, other.concepts.get(number)),
  ];
  const closest = (await overlaps(other, rows)).slice(0, MOST_OVERLAPS);
  if (!closest.length) return note("No concept there has any of them.");
  return [note("The closest concepts, by the Jaccard index:"), itemList(closest.map(item))];
}

/** Two concepts are partners when they share half of their rows, as in overlap.tsv. */
async function partnerNote(other, rows) {
  const [number, best] = (await overlaps(other, rows))[0] ?? [null, 0];
  const verdict = best >= 0.5 ? `Its partner is #${number}` : "It has no partner";
  return note(`${verdict}: the best Jaccard index is ${fixed(best, 2)}.`);
}
