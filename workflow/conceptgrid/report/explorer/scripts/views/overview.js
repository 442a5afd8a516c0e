import { barChart, GREY, lineChart, lineLegend, look } from "../charts.js";
import { controls, oneOf, setting } from "../controls.js";
import { loadTable } from "../data.js";
import { whole } from "../dom.js";
import { card, figureCard, heading, note, sideBySide } from "../parts.js";
import { along, distinct, matching, splitBy, spread, total, varies } from "../rows.js";
import { scoreCards } from "./scores.js";

const PANEL = ["model", "task", "pooling", "clusters"];

export async function overviewView(study, asked) {
  const names = ["alignment", "stability", "assignment", "probes", "costs"];
  const [alignment, stability, assignment, probes, costs] = await Promise.all(
    names.map(async (name) => (study.tables.includes(name) ? (await loadTable(name)).rows : [])),
  );
  const scored = alignment.filter((row) => row.score !== null);
  const algorithms = distinct(alignment.map((row) => row.algorithm));
  return [
    heading("Overview"),
    scored.length > 0 && alignmentCards(scored, algorithms, asked),
    alignment.length > 0 &&
      scored.length === 0 &&
      card(
        "Alignment",
        note("These words have no tags. Give their task align_with to score them."),
      ),
    splitBy(assignment, ...PANEL).map((rows) =>
      trustCards(rows, stability, algorithms, panelTitle(rows[0], assignment)),
    ),
    splitBy(probes, "model", "task").map((rows) => scoreCards(rows, "accuracy", true)),
    costs.length > 0 && costCard(costs),
  ];
}

function panelOf(row, ...more) {
  return Object.fromEntries([...PANEL, ...more].map((key) => [key, row[key]]));
}

function panelTitle(row, table) {
  const labels = row.labels ? ` (${row.labels})` : "";
  const pooling = varies(table, "pooling") ? `, ${row.pooling} pooling` : "";
  return `${row.model}, ${row.task}${labels}${pooling}, K = ${row.clusters}`;
}

/** A line over the layers for each variant of each of the `groups`, which `groupOf` names. */
function layerLines(rows, column, groups, groupOf = (row) => row.algorithm) {
  const both = varies(rows, "variant");
  return groups.flatMap((group, number) =>
    splitBy(
      rows.filter((row) => groupOf(row) === group),
      "variant",
    ).map((same) => ({
      name: both ? `${group}, ${same[0].variant}` : group,
      ...look(number),
      dashed: both && same[0].variant === "base",
      points: along(same, "layer", column),
    })),
  );
}

function alignmentCards(table, algorithms, asked) {
  const [matchings, thetas] = ["matching", "theta"].map((key) =>
    distinct(table.map((row) => row[key])),
  );
  const chosen = { matching: oneOf(matchings, asked.matching), theta: oneOf(thetas, asked.theta) };
  const cards = splitBy(matching(table, chosen), ...PANEL, "labels").map((rows) => {
    const lines = (column) => [
      ...layerLines(rows, column, algorithms),
      { name: "chance", colour: GREY, points: along(rows, "layer", `shuffled_${column}`) },
    ];
    const charts = [
      lineChart(lines("alignment"), { x: "Layer", y: "Aligned concepts", from: 0 }),
      lineChart(lines("coverage"), { x: "Layer", y: "Covered tags", from: 0 }),
    ];
    const seeds = distinct(rows.map((row) => row.seed)).length;
    const caption = `A concept is aligned when it has more than 5 word types and a share of
      ${chosen.theta} of its words match one tag. Chance is the same concepts with their words
      shuffled. ${seeds > 1 ? `Bands run from the lowest to the highest of ${seeds} seeds.` : ""}`;
    return figureCard(
      `Alignment and coverage: ${panelTitle(rows[0], table)}`,
      [lineLegend(lines("alignment")), sideBySide(charts)],
      caption,
      "alignment",
      { ...panelOf(rows[0], "labels"), ...chosen },
    );
  });
  const menus = controls(
    setting("matching", "Matching", matchings, chosen.matching),
    setting("theta", "Theta", thetas, chosen.theta),
  );
  return [menus, cards];
}

function trustCards(assignment, stability, algorithms, title) {
  const panel = panelOf(assignment[0]);
  const figure = (lines, axis) => [lineLegend(lines), lineChart(lines, { x: "Layer", ...axis })];
  const compared = (comparison, name, groups, groupOf, caption) => {
    const rows = matching(stability, { ...panel, comparison });
    if (!rows.length) return null;
    const lines = layerLines(rows, "ari", groups ?? distinct(rows.map(groupOf)), groupOf);
    const content = figure(lines, { y: "Adjusted Rand index", format: "0.0[0]", from: 0 });
    return figureCard(`${name}: ${title}`, content, caption, "stability", { ...panel, comparison });
  };
  const pair = (row) => `${row.algorithm} and ${row.other_algorithm}`;
  const scale = "1 means the same concepts, and 0 unrelated ones.";
  const oneSeed = varies(assignment, "seed") ? "" : " List more seeds to see their stability too.";
  return sideBySide(
    compared(
      "seeds",
      "Stability across seeds",
      algorithms,
      undefined,
      `${scale} Ward has no seed.`,
    ),
    compared("algorithms", "Agreement between algorithms", null, pair, scale + oneSeed),
    figureCard(
      `Assigning new words: ${title}`,
      figure(layerLines(assignment, "agreement", algorithms), { y: "Given their own concept" }),
      "How often “conceptgrid explain” returns a clustered word to its concept.",
      "assignment",
      panel,
    ),
  );
}

function duration(seconds) {
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function costCard(costs) {
  const steps = splitBy(costs, "step");
  const times = steps.map((rows) => {
    const value = total(rows.map((row) => row.seconds));
    const jobs = rows.length > 1 ? ` (${rows.length} jobs)` : "";
    return { name: rows[0].step + jobs, value, text: duration(value) };
  });
  const memories = steps.map((rows) => {
    const value = spread(rows, "memory_mb")?.high ?? 0;
    const text = value ? `${whole(Math.round(value))} MB` : "not measured";
    return { name: rows[0].step, value, text, colour: look(2).colour };
  });
  return figureCard(
    "Run time and memory",
    sideBySide(
      barChart(times, "Seconds, summed over the jobs", "0,0.[0]"),
      barChart(memories, "Peak memory of the largest job (MB)", "0,0"),
    ),
    "As Snakemake measured each job when it ran, start-up included.",
    "costs",
  );
}
