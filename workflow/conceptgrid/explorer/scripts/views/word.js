import { changed, go } from "#address.js";
import {
  AXES,
  cellsAlong,
  conceptLink,
  describeCell,
  enterCell,
  findCell,
  hasSameRows,
  openCell,
  placeOf,
  valueAt,
  wordAddress,
} from "#cells.js";
import { controls, field, placeMenus, substitutes } from "#controls.js";
import { counted, h, isolated, joined, percent, whole } from "#dom.js";
import { evenlySpaced, exampleList } from "#examples.js";
import {
  conceptsOfTypes,
  countByStrongest,
  NO_CONCEPT,
  NOT_CLUSTERED,
  rowsWhere,
} from "#members.js";
import { card, heading, hiddenUntilClicked, note, shareList } from "#parts.js";
import { quoted } from "#quoting.js";
import { largestFirst, picked } from "#rows.js";
import { streamChart } from "#views/streams.js";
import { clusteringWarnings } from "#warnings.js";
import { capitalised, rowNoun, visible } from "#wording.js";

const OPEN_SENSES = 6;
const EXAMPLES = 3;
const WEAKER_CONCEPTS = 6;
const SUGGESTIONS = 30;

export async function wordView(study, asked) {
  const cell = await enterCell(findCell(study, asked));
  const [noun, word] = [rowNoun(cell.place), spelledAs(cell, asked.word ?? "")];
  const input = h("input", { id: "word", type: "search", dir: "auto", value: visible(word) });
  const onsubmit = (event) => {
    event.preventDefault();
    go(changed({ word: input.value.trim() }));
  };
  const axes = AXES.filter((axis) => axis !== "layer");
  const menus = placeMenus(study.cells, axes, cell.place, (other) => go(changed(placeOf(other))));
  const title = word ? ["“", isolated(visible(word)), "”"] : `Follow a ${noun}`;
  const top = [
    heading(title, describeCell(study, cell, false)),
    substitutes(asked, picked(cell.place, axes)),
    h(
      "form",
      { onsubmit },
      controls(field(capitalised(noun), input), h("button", { id: "follow" }, "Follow"), menus),
    ),
    await clusteringWarnings(study, cell, true),
  ];
  const number = cell.text.names.indexOf(word);
  if (number < 0) return [top, suggestions(cell, word)];

  const rows = rowsWhere(cell.text.numbers, (each) => each === number);
  const clustered = rows.filter((row) => cell.strongest[row] !== NOT_CLUSTERED);
  const spellings = cell.text.names.filter(
    (other) => other !== word && other.toLowerCase() === word.toLowerCase(),
  );
  const summary = note(
    counted(rows.length, "occurrence"),
    cell.text.passages && " in the sample",
    clustered.length < rows.length ? `, of which ${clustered.length} were clustered. ` : ". ",
    spellings.length > 0 && ["Also spelled ", wordLinks(cell, spellings), ". "],
    cell.codes && "Each counts for its strongest concept. ",
    clustered.length > EXAMPLES && `Each concept shows up to ${EXAMPLES} examples.`,
  );
  if (!clustered.length) return [top, summary];
  const along = cellsAlong(study, cell, "layer").filter((other) => hasSameRows(other, cell));
  const layers = await Promise.all(along.map(openCell));
  return [
    top,
    summary,
    layers.length > 1 && card("Through the layers", streamChart(layers, clustered)),
    await Promise.all(layers.map((layer) => layerCard(layer, number, clustered))),
  ];
}

/** White space cannot be typed into the field, so its signs stand for it. */
function spelledAs(cell, typed) {
  const { names } = cell.text;
  return names.includes(typed) ? typed : (names.find((each) => visible(each) === typed) ?? typed);
}

function wordLinks(cell, words) {
  const link = (word) => h("a", { href: wordAddress(cell, word) }, isolated(visible(word)));
  const rest = words.length - SUGGESTIONS;
  const links = joined(words.slice(0, SUGGESTIONS).map(link), " · ");
  return quoted([links, rest > 0 && ` and ${whole(rest)} more`]);
}

function suggestions(cell, word) {
  const noun = rowNoun(cell.place);
  if (word) {
    const near = cell.text.names.filter((each) =>
      each.toLowerCase().startsWith(word.toLowerCase()),
    );
    const offer = near.length > 0 && [" Try ", wordLinks(cell, near), "."];
    const where = cell.text.passages ? "sample" : "corpus";
    return h("p", { role: "status" }, `The ${where} does not have this ${noun}.`, offer);
  }
  // The words with most occurrences apart from their main tag, or failing tags their main concept.
  const senses = cell.tags?.numbers ?? cell.strongest;
  const clustered = rowsWhere(cell.strongest, (number) => number >= 0);
  const words = largestFirst(clustered, (row) => valueAt(cell.text, row))
    .filter(([each]) => /\p{L}/u.test(each))
    .slice(0, 2000)
    .map(([each, rows]) => [
      each,
      rows.length - largestFirst(rows, (row) => senses[row])[0][1].length,
    ])
    .sort((a, b) => b[1] - a[1]);
  const links = wordLinks(
    cell,
    words.slice(0, SUGGESTIONS).map(([each]) => each),
  );
  return card(`Some ${noun}s with several uses`, h("p", links));
}

async function layerCard(cell, type, rows) {
  const { layer } = cell.place;
  const senses = largestFirst(rows, (row) => cell.strongest[row]);
  const sense = async ([number, own]) =>
    h(
      "section.sense",
      h(
        "h3",
        h(
          "span.share",
          { title: counted(own.length, "occurrence") },
          percent(own.length / rows.length),
        ),
        number === NO_CONCEPT ? "In no concept" : conceptLink(cell, cell.concepts.get(number)),
      ),
      await exampleList(cell, evenlySpaced(own, EXAMPLES), { key: layer }),
    );
  const sections = async (some) => h("div.flows", await Promise.all(some.map(sense)));
  const rest = senses.slice(OPEN_SENSES);
  const concepts = senses.filter(([number]) => number !== NO_CONCEPT);
  return card(
    `Layer ${layer}: ${counted(concepts.length, "concept")}`,
    await sections(senses.slice(0, OPEN_SENSES)),
    rest.length > 0 &&
      hiddenUntilClicked(counted(rest.length, "smaller concept"), () => sections(rest), layer),
    cell.codes && (await weakerConcepts(cell, type, rows)),
  );
}

/** The concepts that are most often active in a word type beside its strongest one. */
async function weakerConcepts(cell, type, rows) {
  const leading = countByStrongest(cell, rows);
  const entries = [...(await conceptsOfTypes(cell, [type]))]
    .map(([number, count]) => [number, count - (leading.get(number) ?? 0)])
    .filter(([, count]) => count > 0)
    .sort((a, b) => b[1] - a[1])
    .slice(0, WEAKER_CONCEPTS)
    .map(([number, count]) => [conceptLink(cell, cell.concepts.get(number)), count]);
  const title = h("h3", "Most often active beside the strongest");
  return entries.length > 0 && h("section.weaker", title, shareList(entries, rows.length, percent));
}
