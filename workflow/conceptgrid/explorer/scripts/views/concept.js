import { address } from "#address.js";
import {
  conceptAddress,
  conceptLink,
  describeCell,
  enterCell,
  findCell,
  lengthAt,
  loadConcepts,
  placeOf,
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
import { exampleList } from "#examples.js";
import { memory } from "#history.js";
import { membersOf } from "#members.js";
import { automaticName, isRefused, nameOf, ownName, setName } from "#names.js";
import {
  card,
  heading,
  hiddenUntilClicked,
  itemList,
  largestShares,
  note,
  sideBySide,
} from "#parts.js";
import { quoted } from "#quoting.js";
import { largestFirst } from "#rows.js";
import { effectCards } from "#views/effects.js";
import { flowCard } from "#views/flows.js";
import { strengthCard } from "#views/strengths.js";
import { clusteringWarnings } from "#warnings.js";
import { capitalised, rowNoun, visible } from "#wording.js";

const CLOUD_WORDS = 70;

export async function conceptView(study, asked) {
  const [entry, concept] = await findConcept(study, asked);
  const cell = await enterCell(entry);
  const members = await membersOf(cell, concept.concept);
  const { rows } = members;
  const title = h("span", nameOf(concept));
  const back = h("a", { href: address("concepts", placeOf(cell)) }, describeCell(study, cell));
  const kinds = cell.text.lengths ? "Words and phrases" : `${capitalised(rowNoun(cell.place))}s`;
  return [
    h(
      "div.title",
      heading([h("span.number", `#${concept.concept}`), " ", title], back),
      nameForm(study, cell, concept, title),
    ),
    heldOutNote(cell, concept),
    await clusteringWarnings(study, cell),
    h(
      "div.profile",
      card(kinds, h("div.words", quoted(words(cell, rows))), note(facts(cell, concept, rows))),
      cell.tags && card("Tags", tagShares(cell, concept, rows)),
      cell.sources && card("Sources", sourceShares(cell, rows)),
      concept.nearest.length > 0 && card("Nearest concepts", nearestList(cell, concept)),
    ),
    effectCards(cell, concept),
    members.strengths && (await strengthCard(cell, concept, members)),
    await exampleCards(cell, concept, members),
    await flowCard(study, cell, rows),
  ];
}

async function exampleCards(cell, concept, { strengths }) {
  const rivals = new Map(concept.borderline);
  const rivalNote = (row) =>
    note("Next to ", conceptLink(cell, cell.concepts.get(rivals.get(row))));
  const examples = async (title, rows, below) =>
    rows.length > 0 && card(title, await exampleList(cell, rows, { key: title, strengths, below }));
  return sideBySide(
    await Promise.all([
      examples("Typical examples", concept.typical),
      examples("Borderline examples", [...rivals.keys()], rivalNote),
    ]),
  );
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
  const size = `${counted(rows.length - phrases, rowNoun(cell.place))}${more} of ${types}${tagged}.`;
  if (!cell.tags) return size;
  if (concept.aligned) return [`${size} Aligned with `, isolated(concept.tag), "."];
  if (!concept.eligible)
    return `${size} Too few ${partly ? "tagged " : ""}types to count as aligned.`;
  const [has, needed] = [purityText(concept.purity), thetaText(cell.theta)];
  const counts = partly ? "those" : "them";
  const all = cell.codes ? "their strength" : counts;
  return `${size} Unaligned: its main tag has ${has} of ${all}, short of ${needed}.`;
}

function heldOutNote(cell, concept) {
  const { held_out_words: words, held_out_precision: precision, name_f1 } = concept;
  if (words === null) return null;
  const noun = rowNoun(cell.place);
  if (!words) return h("p.note", { id: "held-out" }, `No held-out ${noun} of it was scored.`);
  const tagged = cell.tags && precision !== null;
  return h(
    "p.note",
    { id: "held-out" },
    `Its automatic name tells its held-out ${noun}s from the others with an `,
    h("strong", `F1 of ${fixed(name_f1, 2)}`),
    tagged && [". Its commonest tag is right for ", h("strong", percent(precision))],
    `${tagged ? " of its" : ". It has"} ${counted(words, `scored held-out ${noun}`)}`,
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
    const text = isolated(shortened(visible(word), 30));
    const item = h(weight > 0.45 ? "li.heavy" : "li", h("a", link, text));
    item.classList.toggle("phrase", lengthAt(cell, own[0]) > 1);
    cloud[rank % 2 ? "append" : "prepend"](item);
  });
  return cloud;
}

/** Untagged words are left out, as in purity. In a derived label set, having no tag counts. */
function tagShares(cell, concept, rows) {
  const tagged = rows.filter((row) => valueAt(cell.tags, row) !== null);
  const groups = largestFirst(tagged, (row) => valueAt(cell.tags, row));
  const size = concept.tagged_words;
  if (size > tagged.length) groups.push([null, { length: size - tagged.length }]);
  if (!size) return note(`None of its ${rowNoun(cell.place)}s is tagged.`);
  const label = (tag) => (tag === null ? h("span.note", "no tag") : isolated(tag));
  groups.sort((a, b) => b[1].length - a[1].length);
  return [
    largestShares(groups, label, "tags", size, purityText),
    cell.codes &&
      note(`These are counts. Weighted by strength, its purity is ${purityText(concept.purity)}.`),
  ];
}

function sourceShares(cell, rows) {
  const groups = largestFirst(rows, (row) => valueAt(cell.sources, row));
  return largestShares(groups, isolated, "sources", rows.length);
}

function nearestList(cell, concept) {
  const spelled = (distance) => (distance < 100 ? distance.toPrecision(3) : whole(distance));
  const item = ([other, distance]) => [
    h("span.distance", { title: "Distance between the two concepts" }, spelled(distance)),
    conceptLink(cell, cell.concepts.get(other)),
  ];
  return itemList(concept.nearest.map(item));
}
