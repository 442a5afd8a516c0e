import { address } from "#address.js";
import {
  cellsAlong,
  cellsOfOtherModels,
  conceptAddress,
  conceptLink,
  describeCell,
  enterCell,
  findCell,
  lengthAt,
  loadConcepts,
  openCell,
  placeOf,
  rowsWhere,
  sentenceAt,
  valueAt,
  wordAddress,
} from "#cells.js";
import { unmet } from "#controls.js";
import { Problem } from "#data.js";
import {
  counted,
  fill,
  fixed,
  h,
  isolated,
  percent,
  purityText,
  shortened,
  thetaText,
  whole,
} from "#dom.js";
import { memory } from "#history.js";
import { automaticName, isRefused, nameOf, ownName, setName } from "#names.js";
import {
  card,
  heading,
  hiddenUntilClicked,
  itemList,
  note,
  shareList,
  sideBySide,
} from "#parts.js";
import { quoted } from "#quoting.js";
import { largestFirst, total } from "#rows.js";
import { effectCards } from "#views/effects.js";
import { clusteringWarnings } from "#warnings.js";

const CLOUD_WORDS = 70;
const MOST_SHARES = 5;

export async function conceptView(study, asked) {
  const [entry, concept] = await findConcept(study, asked);
  const cell = await enterCell(entry);
  const rows = rowsWhere(cell.members, (number) => number === concept.concept);
  const title = h("span", nameOf(concept));
  const back = h("a", { href: address("concepts", placeOf(cell)) }, describeCell(study, cell));
  const members = cell.text.lengths ? "Words and phrases" : "Words";
  const rival = ([row, other]) => [
    sentenceAt(cell, row),
    note("Next to ", conceptLink(cell, cell.concepts.get(other))),
  ];
  return [
    h(
      "div.title",
      heading([h("span.number", `#${concept.concept}`), " ", title], back),
      nameForm(study, cell, concept, title),
    ),
    heldOutNote(cell, concept),
    await clusteringWarnings(study, cell),
    h(
      "div.portrait",
      card(members, h("div.words", quoted(words(cell, rows))), note(facts(cell, concept, rows))),
      cell.tags && card("Tags", tagShares(cell, concept, rows)),
      cell.sources && card("Sources", sourceShares(cell, rows)),
      concept.nearest.length > 0 && card("Nearest concepts", nearestList(cell, concept)),
    ),
    effectCards(cell, concept),
    await flowCards(study, cell, rows),
    sideBySide(
      card("Typical sentences", itemList(concept.typical.map((row) => sentenceAt(cell, row)))),
      concept.borderline.length > 0 &&
        card("Borderline sentences", itemList(concept.borderline.map(rival))),
    ),
  ];
}

/** A key finds its concept in any cell. A number means nothing outside the asked one. */
async function findConcept(study, asked) {
  const nearest = findCell(study, asked);
  if (asked.key) {
    for (const cell of [nearest, ...study.cells]) {
      const concepts = [...(await loadConcepts(cell)).values()];
      const concept = concepts.find((each) => each.key === asked.key);
      if (concept) return [cell, concept];
    }
  } else if (!unmet(asked, placeOf(nearest)).length) {
    const concept = (await loadConcepts(nearest)).get(Number(asked.concept));
    if (concept) return [nearest, concept];
  }
  throw new Problem("This study has no such concept. The address may be from another run.");
}

function facts(cell, concept, rows) {
  const phrases = rows.filter((row) => lengthAt(cell, row) > 1).length;
  const more = cell.text.lengths ? ` and ${counted(phrases, "phrase")}` : "";
  const partly = cell.tags && concept.tagged_words < concept.size;
  const tagged = partly ? `, ${whole(concept.tagged_words)} of them tagged` : "";
  const types = counted(concept.types, "type");
  const size = `${counted(rows.length - phrases, "word")}${more} of ${types}${tagged}.`;
  if (!cell.tags) return size;
  if (concept.aligned) return [`${size} Aligned with `, isolated(concept.tag), "."];
  if (!concept.eligible)
    return `${size} Too few ${partly ? "tagged " : ""}types to count as aligned.`;
  const [has, needed] = [purityText(concept.purity), thetaText(cell.theta)];
  return `${size} Unaligned: its main tag has ${has} of ${partly ? "those" : "them"}, short of ${needed}.`;
}

function heldOutNote(cell, concept) {
  const { held_out_words: words, held_out_precision: precision, name_f1 } = concept;
  if (words === null) return null;
  if (!words) return h("p.note", { id: "held-out" }, "No held-out word of it was scored.");
  const tagged = cell.tags && precision !== null;
  return h(
    "p.note",
    { id: "held-out" },
    "Its automatic name tells its held-out words from the others with an ",
    h("strong", `F1 of ${fixed(name_f1, 2)}`),
    tagged && [". Its commonest tag is right for ", h("strong", percent(precision))],
    `${tagged ? " of its" : ". It has"} ${counted(words, "scored held-out word")}`,
    ".",
  );
}

function nameForm(study, cell, concept, title) {
  // Another tab's change draws the view again, which must not take away what is half typed.
  const kept = memory();
  const [value, oninput] = [
    kept.get("name") ?? ownName(concept),
    () => kept.set("name", input.value),
  ];
  const input = h("input", { id: "name", dir: "auto", value, oninput, maxlength: 120 });
  const status = h("p.note", { role: "status" });
  function onsubmit(event) {
    event.preventDefault();
    kept.delete("name");
    setName(concept.key, {
      name: input.value.trim(),
      words: automaticName(concept),
      place: describeCell(study, cell),
      address: conceptAddress(cell, concept.concept),
    });
    fill(title, nameOf(concept));
    const refusal = "This browser will not store the change. It is lost when the tab closes. ";
    const outcome = ownName(concept) ? "Kept in this browser. " : "It has no name of yours now. ";
    const link = h("a", { href: address("names") }, "Save the names");
    fill(status, isRefused(concept.key) ? h("strong.far", refusal) : outcome, link);
  }
  const label = h("label.field", h("span", "Your name for it"), input);
  return h("form.naming", { onsubmit }, h("div.controls", label, h("button", "Rename")), status);
}

function words(cell, rows) {
  const types = largestFirst(rows, (row) => valueAt(cell.text, row));
  const most = Math.max(types[0][1].length, 4);
  const rest = types.splice(CLOUD_WORDS);
  const title = `These are the ${CLOUD_WORDS} commonest types. Show the other ${whole(rest.length)}`;
  return [
    wordCloud(cell, types, most),
    rest.length > 0 && hiddenUntilClicked(title, () => wordCloud(cell, rest, most)),
  ];
}

/** Frequent words are larger and nearer the middle. */
function wordCloud(cell, types, most) {
  const cloud = h("ul.cloud");
  types.forEach(([word, own], rank) => {
    const weight = Math.sqrt((own.length - 1) / (most - 1));
    const style = `font-size: ${0.85 + 1.75 * weight}rem`;
    const link = { href: wordAddress(cell, word), title: counted(own.length, "time"), style };
    const item = h(weight > 0.45 ? "li.heavy" : "li", h("a", link, isolated(shortened(word, 30))));
    item.classList.toggle("phrase", lengthAt(cell, own[0]) > 1);
    cloud[rank % 2 ? "append" : "prepend"](item);
  });
  return cloud;
}

/** The largest groups as bars, and the others as one. */
function largestShares(groups, labelOf, noun, size, format = percent) {
  const kept = groups.length > MOST_SHARES + 1 ? MOST_SHARES : groups.length;
  const entries = groups.slice(0, kept).map(([key, own]) => [labelOf(key), own.length]);
  const rest = groups.slice(kept).map(([, own]) => own.length);
  if (rest.length)
    entries.push([h("span.note", `${whole(rest.length)} other ${noun}`), total(rest)]);
  return shareList(entries, size, format);
}

/** Untagged words are left out, as in purity. In a derived label set, having no tag counts. */
function tagShares(cell, concept, rows) {
  const tagged = rows.filter((row) => valueAt(cell.tags, row) !== null);
  const groups = largestFirst(tagged, (row) => valueAt(cell.tags, row));
  const size = concept.tagged_words;
  if (size > tagged.length) groups.push([null, { length: size - tagged.length }]);
  if (!size) return note("None of its words is tagged.");
  const label = (tag) => (tag === null ? h("span.note", "no tag") : isolated(tag));
  groups.sort((a, b) => b[1].length - a[1].length);
  return largestShares(groups, label, "tags", size, purityText);
}

function sourceShares(cell, rows) {
  const groups = largestFirst(rows, (row) => valueAt(cell.sources, row));
  return largestShares(groups, isolated, "sources", rows.length);
}

function nearestList(cell, concept) {
  const spelled = (distance) => (distance < 100 ? distance.toPrecision(3) : whole(distance));
  const item = ([other, distance]) => [
    h("span.distance", { title: "Distance between the centroids" }, spelled(distance)),
    conceptLink(cell, cell.concepts.get(other)),
  ];
  return itemList(concept.nearest.map(item));
}

/** Where the same words lie in the neighbouring clusterings. */
async function flowCards(study, cell, rows) {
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
    ...others("algorithm").map((other) => [other, `With ${other.place.algorithm}`]),
    ...others("seed").map((other) => [other, `With seed ${other.place.seed}`]),
  ].filter(([other]) => other.files.members !== cell.files.members);
  const flow = async ([entry, title]) => {
    const other = await openCell(entry);
    const label = (number) =>
      number < 0 ? h("span.note", "not clustered") : conceptLink(other, other.concepts.get(number));
    const groups = largestFirst(rows, (row) => other.members[row]);
    const shares = largestShares(groups, label, "concepts", rows.length);
    const partner = entry.place.model !== cell.place.model && partnerNote(other, groups, rows);
    return h("section.flow", { "aria-label": title }, h("h3", title), shares, partner);
  };
  const flows = await Promise.all([...near, ...alike].map(flow));
  return flows.length > 0 && card("Where its words go", h("div.flows", flows));
}

/** Two concepts are partners when they share half of their words, as in overlap.tsv. */
function partnerNote(other, groups, rows) {
  const indices = groups
    .filter(([number]) => number >= 0)
    .map(([number, own]) => {
      const either = rows.length + other.concepts.get(number).size - own.length;
      return [number, own.length / either];
    });
  const [number, best] = indices.sort((a, b) => b[1] - a[1])[0] ?? [null, 0];
  const verdict = best >= 0.5 ? `Its partner is #${number}` : "It has no partner";
  return note(`${verdict}: the best Jaccard index is ${fixed(best, 2)}.`);
}
