import { address, go } from "#address.js";
import { barChart } from "#bars.js";
import { conceptLink, describeCell, loadConcepts } from "#cells.js";
import { INK, legend, look } from "#charts.js";
import { controls, nearestEntry, placeMenus } from "#controls.js";
import { load, loadTable } from "#data.js";
import { counted, fixed, h, isolated, joined, percent, whole } from "#dom.js";
import { nameText } from "#names.js";
import {
  card,
  figureCard,
  heading,
  hiddenUntilClicked,
  longTable,
  note,
  sideBySide,
} from "#parts.js";
import { distinct, matching } from "#rows.js";

const RANKING = ["model", "task", "concepts", "features", "classifier", "layer"];

export async function relianceView(study, asked) {
  const title = "What a probe relies on";
  if (!study.rankings.length) {
    const advice = `This view needs a probe on whole texts and a clustering of the same model and
      layer. List one of the probes' models and layers under “concepts” in the config too.`;
    return [heading(title), card("Nothing to join", note(advice))];
  }
  const pair = nearestEntry(study.rankings, ["model", "task"], asked).place;
  const scores = (await loadTable("probes")).rows;
  const [best] = matching(scores, { model: pair.model, task: pair.task, best: true });
  const entry = nearestEntry(study.rankings, RANKING, { ...best, ...asked });
  const { model, task, features, classifier, layer } = entry.place;
  const cell = study.cells[entry.cell];
  const [result, concepts] = await Promise.all([load(entry.ranking), loadConcepts(cell)]);
  const ranked = result.ranked.map((row, index) => ({
    ...row,
    rank: index + 1,
    concept: concepts.get(row.concept),
  }));
  const open = ({ place }) =>
    go(address("reliance", Object.fromEntries(RANKING.map((axis) => [axis, place[axis]]))));
  const only = { model, task, features, classifier, layer, concept_task: cell.place.task };
  return [
    heading(title, `${model}, ${task}: ${classifier} on ${features}, layer ${layer}`),
    controls(placeMenus(study.rankings, RANKING, entry.place, open)),
    h("p.lead", verdict(result)),
    rankingCharts(
      ranked.filter((row) => "drop" in row),
      result,
      only,
    ),
    card(
      "All concepts in its texts",
      note(
        `The concepts are those of ${describeCell(study, cell)}. Of the words in the texts, `,
        `${percent(result.far)} are far from every concept. Those count for the nearest.`,
      ),
      longTable("Ranking", rankingColumns(cell), ranked, 15),
      hiddenUntilClicked(
        "Show the task's own words in these concepts. They may be offensive.",
        () => longTable("Words", wordColumns(cell), ranked, 15),
      ),
    ),
  ];
}

function verdict({ together, split }) {
  const [before, after] = [together.accuracy, together.accuracy_without].map((x) => percent(x, 1));
  const random =
    "random_accuracy" in together
      ? `; without as many words of random concepts it is ${percent(together.random_accuracy, 1)}`
      : "";
  return `Its ${split} accuracy is ${before}. Without its first ${counted(together.concepts, "concept")}
    (${counted(together.words, "word")}) it is ${after}${random}.`;
}

function rankingCharts(checked, result, only) {
  const labels = distinct(checked.map((row) => row.label)).sort();
  const colourOf = (label) => look(labels.indexOf(label)).colour;
  const keys = labels.map((label) => ({
    name: `towards ${label}`,
    colour: colourOf(label),
    sign: "■",
  }));
  const bar = (row, value) => ({
    name: `#${row.concept.concept} ${nameText(row.concept)}`,
    value,
    text: fixed(value),
    colour: colourOf(row.label),
  });
  const drops = checked.map((row) => ({
    ...bar(row, row.drop),
    range: "beaten" in row ? { low: row.random_drop_low, high: row.random_drop_high } : null,
  }));
  const control = { name: "random concepts of matched size", colour: INK, sign: "⊢⊣" };
  return sideBySide(
    figureCard(
      "The ranking",
      [
        legend(keys),
        barChart(
          checked.map((row) => bar(row, row.pull)),
          "Pull on the score",
        ),
      ],
      `How much higher the score is with this concept's words than with the mean vector in their
      place, averaged over ${counted(result.ranking_texts, "text")}.`,
      "reliance",
      only,
    ),
    figureCard(
      "The check",
      [legend([...keys, control]), barChart(drops, "Drop in the score without it")],
      `The same on ${whole(result.checking_texts)} other texts, from the ${result.split} split. Whiskers
      run from the lowest drop to the highest when as many words of random concepts are replaced.`,
      "reliance",
      only,
    ),
  );
}

function wordColumns(cell) {
  return [
    { title: "Concept", cell: (row) => conceptLink(cell, row.concept) },
    { title: "Words", cell: (row) => joined(row.probe_words.split(" ").map(isolated), " · ") },
  ];
}

function rankingColumns(cell) {
  const number = (title, show, minor = false) => ({ title, numeric: true, cell: show, minor });
  return [
    number("Rank", (row) => row.rank, true),
    { title: "Concept", cell: (row) => conceptLink(cell, row.concept) },
    { title: "Towards", cell: (row) => isolated(row.label) },
    number("Pull", (row) => fixed(row.pull)),
    number("Drop", (row) => fixed(row.drop)),
    number("Random drop", (row) => fixed(row.random_drop), true),
    // A drop that rounds to nothing beats other nothings by luck.
    number("Draws beaten", (row) => row.drop >= 0.0005 && percent(row.beaten), true),
  ];
}
