import { changed, go } from "#address.js";
import { look } from "#charts.js";
import { controls, nearestEntry, oneOf, placeMenus, setting } from "#controls.js";
import { load, loadTable } from "#data.js";
import { fixed, h, isolated, whole } from "#dom.js";
import { lineChart, lineLegend } from "#lines.js";
import {
  card,
  figureCard,
  heading,
  hiddenUntilClicked,
  longTable,
  note,
  sideBySide,
} from "#parts.js";
import { along, distinct, grouped, matching, splitBy, total } from "#rows.js";
import { heldOutSplit, MEASURES, scoreCards } from "#views/scores.js";

const PAIR = ["model", "task"];
const PROBE = ["features", "classifier", "layer", "seed"];

export async function probesView(study, asked) {
  const [scores, trials, confusions] = await Promise.all(
    ["probes", "probe_trials", "probe_confusion"].map(async (name) => (await loadTable(name)).rows),
  );
  const { model, task } = nearestEntry(study.probes, PAIR, asked).place;
  const rows = matching(scores, { model, task });
  const entries = study.probes.filter(({ place }) => place.model === model && place.task === task);
  const entry = nearestEntry(entries, PROBE, { ...rows.find((row) => row.best), ...asked });
  const keysOf = ({ place }, axes) => Object.fromEntries(axes.map((axis) => [axis, place[axis]]));
  const probe = keysOf(entry, [...PAIR, ...PROBE]);
  const measure = oneOf([...MEASURES.keys()], asked.measure);
  const split = heldOutSplit(rows);
  const unset = Object.fromEntries(PROBE.map((axis) => [axis, null]));
  const layer = probe.layer === null ? "" : `, layer ${probe.layer}`;
  return [
    heading("Probes", `${model}, ${task}`),
    controls(
      placeMenus(study.probes, PAIR, probe, (other) =>
        go(changed({ ...keysOf(other, PAIR), ...unset })),
      ),
      setting("measure", "Measure", [...MEASURES], measure),
    ),
    scoreCards(rows, measure),
    h("h2.divider", `One probe: ${probe.classifier} on ${probe.features}${layer}`),
    controls(placeMenus(entries, PROBE, probe, (other) => go(changed(keysOf(other, PROBE))))),
    sideBySide(
      curveCard(matching(trials, probe), probe),
      confusionCard(matching(confusions, { ...probe, split }), { ...probe, split }),
    ),
    card(
      "Most confident mistakes",
      hiddenUntilClicked(
        "Show them. They are texts of the data set, and may be offensive.",
        async () => mistakeTable(await load(entry.mistakes), split),
      ),
    ),
  ];
}

function curveCard(trials, probe) {
  const title = "Learning curve";
  const figure = (lines, axes, caption) => {
    const content = [lineLegend(lines), lineChart(lines, { y: "Accuracy", ...axes })];
    return figureCard(title, content, caption, "probe_trials", probe);
  };
  const kept = trials.find((trial) => trial.chosen);
  if (trials.some((trial) => trial.epoch !== null)) {
    const runs = splitBy(trials, "settings");
    const lines = runs.flatMap((run, number) =>
      ["train", "validation"].map((split) => ({
        name:
          runs.length > 1 ? `${split}, rate ${JSON.parse(run[0].settings).learning_rate}` : split,
        ...look(number),
        dashed: split === "train",
        points: along(run, "epoch", `${split}_accuracy`),
      })),
    );
    return figure(lines, { x: "Epoch" }, kept && `The probe is that of epoch ${kept.epoch}.`);
  }
  const tried = trials.map((trial) => ({ ...trial, c: JSON.parse(trial.settings).c }));
  if (tried.length < 2 || tried[0].c === undefined) {
    return card(title, note("This classifier is fitted in one step, so it has no curve."));
  }
  const lines = [
    { name: "validation", ...look(0), points: along(tried, "c", "validation_accuracy") },
  ];
  const caption = `Logistic regression has no epochs, so this is its path from a strong penalty to a
    weak one.${kept ? ` The probe is that of C = ${JSON.parse(kept.settings).c}.` : ""}`;
  return figure(lines, { x: "C", log: true }, caption);
}

function confusionCard(cells, only) {
  const rows = grouped(cells, (cell) => cell.label);
  const labels = distinct([...rows.keys(), ...cells.map((cell) => cell.predicted)]);
  const line = ([label, own]) => {
    const counts = new Map(own.map((cell) => [cell.predicted, cell.texts]));
    const size = total([...counts.values()]) || 1;
    const box = (predicted) => {
      const count = counts.get(predicted) ?? 0;
      const style = `--share: ${(100 * count) / size}%`;
      const text = count || labels.length < 10 ? whole(count) : "";
      return h(count / size > 0.8 ? "td.dark" : "td", { style }, text);
    };
    return h("tr", h("th", { scope: "row" }, isolated(label)), labels.map(box));
  };
  const head = labels.map((label) => h("th", { scope: "col" }, isolated(label)));
  const table = h(
    labels.length < 10 ? "table.confusion" : "table.confusion.dense",
    h(
      "thead",
      h("tr", h("td"), h("th.axis", { colspan: labels.length }, "Predicted")),
      h("tr", h("th.axis", "True"), head),
    ),
    h("tbody", [...rows].map(line)),
  );
  const caption = `Texts of the ${only.split} split, shaded by their share of the row.`;
  return figureCard(
    "Confusion matrix",
    h("div.scrolling", table),
    caption,
    "probe_confusion",
    only,
  );
}

function mistakeTable(mistakes, split) {
  if (!mistakes.length) return note(`It makes no mistake on the ${split} split.`);
  const columns = [
    { title: "Text as it was read", cell: (row) => h("p.sentence", { dir: "auto" }, row.text) },
    { title: "True", cell: (row) => isolated(row.label) },
    { title: "Predicted", cell: (row) => isolated(row.predicted) },
    { title: "Score", numeric: true, cell: (row) => fixed(row.score) },
  ];
  return longTable("Mistakes", columns, mistakes);
}
