// The 2-D map of a cell's concepts.

import { go } from "#address.js";
import { conceptAddress } from "#cells.js";
import { addTips, BLUE, chart, FONT, INK, legend, marks, ORANGE } from "#charts.js";
import { counted, shortened } from "#dom.js";
import { nameText, ownName } from "#names.js";

export const STATUSES = new Map([
  ["unaligned", { text: "unaligned", colour: ORANGE, marker: "circle", sign: "●" }],
  ["aligned", { text: "aligned", colour: BLUE, marker: "square", sign: "■" }],
  ["few", { text: "few types", colour: "#9aa1ab", marker: "triangle", sign: "▲" }],
]);

export function statusOf(concept) {
  if (!concept.eligible) return "few";
  return concept.aligned ? "aligned" : "unaligned";
}

const LETTER = 6.4;

/** The map, and a function that brings out the concepts of a list and fades the others. */
export function conceptMap(cell) {
  const concepts = [...cell.concepts.values()].sort((a, b) => b.size - a.size);
  const height = Math.min(520, innerWidth);
  const largest = height * Math.min(0.042, 0.8 / Math.sqrt(concepts.length));
  const sizeOf = (concept) => 4 + largest * Math.sqrt(concept.size / concepts[0].size);
  const points = concepts.map((concept) => ({
    x: concept.place[0],
    y: concept.place[1],
    size: sizeOf(concept),
    marker: STATUSES.get(statusOf(concept)).marker,
    fill_color: STATUSES.get(statusOf(concept)).colour,
    fill_alpha: 0,
    tip: `#${concept.concept} ${nameText(concept)}, ${counted(concept.size, "word")}`,
  }));
  const dots = marks(points, "x", "y", "size", "marker", "fill_color", "fill_alpha");
  const labels = marks([], "x", "y", "text", "y_offset");
  const range = (axis) => {
    const values = points.map((point) => point[axis]);
    return [Math.min(...values) - 0.12, Math.max(...values) + 0.18];
  };
  const view = { x_range: range("x"), y_range: range("y") };
  let [chosen, relabel] = [concepts, () => {}];

  const options = { ...view, tools: "pan,zoom_in,zoom_out,reset", toolbar_location: "right" };
  const box = chart("A map of the concepts in the table", height, options, (plot, width) => {
    plot.axis.visible = plot.grid.visible = false;
    plot.toolbar.logo = null;
    // A finger on the map must still scroll the page.
    if (matchMedia("(pointer: coarse)").matches) plot.toolbar.active_drag = null;
    const renderer = plot.scatter({ ...dots, line_color: "white", line_width: 0.5 });
    plot.text({
      ...labels,
      text_font: FONT,
      text_font_size: "12px",
      text_color: INK,
      text_align: "center",
      text_baseline: "alphabetic",
      background_fill_color: "white",
      background_fill_alpha: 0.7,
    });
    addTips(plot, [renderer]);
    const open = (_, { source }) => {
      const concept = concepts[source.inspected.indices.at(-1)];
      if (concept) go(conceptAddress(cell, concept.concept));
    };
    const tap = { renderers: [renderer], behavior: "inspect", callback: { execute: open } };
    plot.add_tools(new Bokeh.TapTool({ ...tap, visible: false }));
    relabel = () => {
      labels.source.data = labelsThatFit(chosen, sizeOf, plot, width - 40);
    };
    plot.y_range.change.connect(relabel);
    plot.x_range.change.connect(relabel);
    relabel();
  });

  function bringOut(list) {
    const kept = new Set(list);
    const fill_alpha = concepts.map((concept) => (kept.has(concept) ? 0.85 : 0.1));
    dots.source.data = { ...dots.source.data, fill_alpha };
    chosen = concepts.filter((concept) => kept.has(concept));
    relabel();
  }
  return { box, bringOut };
}

export function statusLegend(tagged) {
  const keys = [...STATUSES].filter(([status]) => tagged || status !== "aligned");
  return legend(keys.map(([status, key]) => ({ ...key, name: statusText(status, tagged) })));
}

export function statusText(status, tagged) {
  return tagged || status === "few" ? STATUSES.get(status).text : "many types";
}

/** Labels for the largest concepts, as far as they do not overlap. */
function labelsThatFit(concepts, sizeOf, { x_range, y_range, height }, width) {
  const placed = [];
  for (const concept of concepts) {
    const [x, y] = concept.place;
    const text = shortened(ownName(concept) || concept.words[0], 16);
    const left = (width * (x - x_range.start)) / (x_range.end - x_range.start);
    const top = (height * (y - y_range.start)) / (y_range.end - y_range.start);
    const half = (LETTER * text.length) / 2;
    const inside = left > half && left + half < width && top > 0 && top < height - 24;
    const clear = (other) =>
      Math.abs(other.top - top) > 24 || Math.abs(other.left - left) > other.half + half + 16;
    const y_offset = -7 - sizeOf(concept) / 2;
    if (inside && placed.every(clear)) placed.push({ x, y, text, y_offset, left, top, half });
  }
  return Object.fromEntries(
    ["x", "y", "text", "y_offset"].map((key) => [key, placed.map((each) => each[key])]),
  );
}
