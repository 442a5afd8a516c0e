import { changed, go } from "#address.js";
import {
  AXES,
  cellsAlong,
  conceptLink,
  describeCell,
  enterCell,
  findCell,
  openCell,
  placeOf,
  rowsWhere,
  sentenceAt,
  valueAt,
  wordAddress,
} from "#cells.js";
import { controls, field, placeMenus, substitutes } from "#controls.js";
import { counted, h, isolated, joined, percent, whole } from "#dom.js";
import { card, heading, hiddenUntilClicked, itemList, note } from "#parts.js";
import { quoted } from "#quoting.js";
import { largestFirst, picked } from "#rows.js";
import { streamChart } from "#views/streams.js";
import { clusteringWarnings } from "#warnings.js";

const OPEN_SENSES = 6;
const SENTENCES = 3;
const SUGGESTIONS = 30;

export async function wordView(study, asked) {
  const cell = await enterCell(findCell(study, asked));
  const word = asked.word ?? "";
  const input = h("input", { id: "word", type: "search", dir: "auto", value: word });
  const onsubmit = (event) => {
    event.preventDefault();
    go(changed({ word: input.value.trim() }));
  };
  const axes = AXES.filter((axis) => axis !== "layer");
  const menus = placeMenus(study.cells, axes, cell.place, (other) => go(changed(placeOf(other))));
  const top = [
    heading(word ? ["“", isolated(word), "”"] : "Follow a word", describeCell(study, cell, false)),
    substitutes(asked, picked(cell.place, axes)),
    h(
      "form",
      { onsubmit },
      controls(field("Word", input), h("button", { id: "follow" }, "Follow"), menus),
    ),
    await clusteringWarnings(study, cell, true),
  ];
  const number = cell.text.names.indexOf(word);
  if (number < 0) return [top, suggestions(cell, word)];

  const rows = rowsWhere(cell.text.numbers, (each) => each === number);
  const clustered = rows.filter((row) => cell.members[row] >= 0);
  const spellings = cell.text.names.filter(
    (other) => other !== word && other.toLowerCase() === word.toLowerCase(),
  );
  const summary = note(
    `${counted(rows.length, "occurrence")}`,
    clustered.length < rows.length ? `, of which ${clustered.length} were clustered. ` : ". ",
    spellings.length > 0 && ["Also spelled ", wordLinks(cell, spellings), ". "],
    clustered.length > SENTENCES && `Each concept shows up to ${SENTENCES} of its sentences.`,
  );
  if (!clustered.length) return [top, summary];
  const layers = await Promise.all(cellsAlong(study, cell, "layer").map(openCell));
  return [
    top,
    summary,
    layers.length > 1 && card("Through the layers", streamChart(layers, clustered)),
    layers.map((layer) => layerCard(layer, clustered)),
  ];
}

function wordLinks(cell, words) {
  const link = (word) => h("a", { href: wordAddress(cell, word) }, isolated(word));
  const rest = words.length - SUGGESTIONS;
  const links = joined(words.slice(0, SUGGESTIONS).map(link), " · ");
  return quoted([links, rest > 0 && ` and ${whole(rest)} more`]);
}

function suggestions(cell, word) {
  if (word) {
    const near = cell.text.names.filter((each) =>
      each.toLowerCase().startsWith(word.toLowerCase()),
    );
    const offer = near.length > 0 && [" Try ", wordLinks(cell, near), "."];
    return h("p", { role: "status" }, "The corpus does not have this word.", offer);
  }
  // The words with most occurrences apart from their main tag, or failing tags their main concept.
  const senses = cell.tags?.numbers ?? cell.members;
  const clustered = rowsWhere(cell.members, (number) => number >= 0);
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
  return card("Some words with several uses", h("p", links));
}

function layerCard(cell, rows) {
  const senses = largestFirst(rows, (row) => cell.members[row]);
  const sense = ([number, own]) =>
    h(
      "section.sense",
      h(
        "h3",
        h(
          "span.share",
          { title: counted(own.length, "occurrence") },
          percent(own.length / rows.length),
        ),
        conceptLink(cell, cell.concepts.get(number)),
      ),
      itemList(evenlySpaced(own).map((row) => sentenceAt(cell, row))),
    );
  const rest = senses.slice(OPEN_SENSES);
  return card(
    `Layer ${cell.place.layer}: ${counted(senses.length, "concept")}`,
    h("div.flows", senses.slice(0, OPEN_SENSES).map(sense)),
    rest.length > 0 &&
      hiddenUntilClicked(
        `${counted(rest.length, "smaller concept")}`,
        () => h("div.flows", rest.map(sense)),
        cell.place.layer,
      ),
  );
}

function evenlySpaced(rows) {
  const length = Math.min(SENTENCES, rows.length);
  return Array.from({ length }, (_, n) => rows[Math.floor(((n + 0.5) * rows.length) / length)]);
}
