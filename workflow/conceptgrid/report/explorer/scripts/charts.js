// Charts, drawn by BokehJS. Legends are HTML, so that they wrap on a narrow screen.

import { h, isolated, shortened } from "./dom.js";
import { distinct } from "./rows.js";

// Okabe and Ito's palette, as in the workflow's figures. Markers and dashes repeat what it says.
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const MARKERS = [
  ["circle", "●", "○"],
  ["square", "■", "□"],
  ["triangle", "▲", "△"],
  ["diamond", "◆", "◇"],
  ["inverted_triangle", "▼", "▽"],
];
export const [BLUE, ORANGE] = COLOURS;
export const GREY = "#767676";
export const INK = "#1c2430";
export const FONT = "Helvetica, Arial, sans-serif";

const waiting = [];
const drawn = [];

export function look(number) {
  const [marker, ...signs] = MARKERS[number % MARKERS.length];
  return { colour: COLOURS[number % COLOURS.length], marker, signs };
}

/** A box that `drawCharts` fills once it is on the page. `build(plot, width)` adds the marks. */
export function chart(description, height, options, build) {
  const box = h("div.chart", { role: "img", "aria-label": description });
  box.style.height = `${height}px`;
  waiting.push(async () => {
    if (!box.isConnected) return;
    const plot = Bokeh.Plotting.figure({
      height,
      sizing_mode: "stretch_width",
      output_backend: "svg",
      tools: [],
      toolbar_location: null,
      outline_line_color: null,
      context_menu: null,
      ...options,
    });
    for (const axis of [...plot.xaxes, ...plot.yaxes]) styleAxis(axis);
    plot.grid.grid_line_color = "#e8eaed";
    build(plot, box.clientWidth);
    drawn.push(await Bokeh.Plotting.show(plot, box));
  });
  return box;
}

function styleAxis(axis) {
  axis.setv({
    axis_label_text_font: FONT,
    axis_label_text_font_size: "13px",
    axis_label_text_font_style: "normal",
    axis_label_text_color: INK,
    axis_line_color: GREY,
    major_label_text_font: FONT,
    major_label_text_font_size: "12px",
    major_label_text_color: INK,
    major_tick_in: 0,
    major_tick_out: 4,
    major_tick_line_color: GREY,
    minor_tick_line_color: null,
  });
}

export function drawCharts() {
  return Promise.all(waiting.splice(0).map((draw) => draw()));
}

export function clearCharts() {
  for (const view of drawn.splice(0)) view.remove();
}

/** Arguments for a glyph: a source with these rows, and a field for each of the `columns`. */
export function marks(rows, ...columns) {
  const keys = distinct([...columns, ...Object.keys(rows[0] ?? {})]);
  const data = Object.fromEntries(keys.map((key) => [key, rows.map((row) => row[key])]));
  const fields = columns.map((key) => [key, { field: key }]);
  return { source: new Bokeh.ColumnDataSource({ data }), ...Object.fromEntries(fields) };
}

/** Show the column `tip` of these glyphs under the pointer. Bokeh escapes it. */
export function addTips(plot, renderers) {
  plot.add_tools(new Bokeh.HoverTool({ renderers, tooltips: "@tip" }));
}

export function legend(keys) {
  const item = ({ name, colour, sign }) =>
    h(
      "li",
      h("span.key", { style: `color: ${colour}`, "aria-hidden": "true" }, sign),
      isolated(name),
    );
  return h("ul.legend", keys.map(item));
}

export function lineLegend(lines) {
  const sign = ({ signs, dashed }) =>
    signs ? (dashed ? `- ${signs[1]} -` : `—${signs[0]}—`) : "·····";
  return legend(lines.map((line) => ({ ...line, sign: sign(line) })));
}

/** `lines` are {name, colour, marker, dashed, points}, and points {x, value, low, high}.
 * A line without a marker is a dotted reference; with one point, it runs across the chart. */
export function lineChart(lines, { x, y, format = "0%", from, ticks = true, log = false }) {
  const points = lines.flatMap((line) => line.points);
  const low = from ?? Math.min(...points.map((point) => point.low));
  const high = Math.max(low + 0.05, ...points.map((point) => point.high));
  const margin = 0.05 * (high - low);
  const options = {
    x_axis_label: x,
    y_axis_label: y,
    x_axis_type: log ? "log" : "linear",
    y_range: [low - margin, high + margin],
  };
  return chart(`${y} by ${x.toLowerCase()}`, 270, options, (plot) => {
    const places = distinct(
      lines.flatMap((line) => (line.marker ? line.points.map((p) => p.x) : [])),
    );
    if (ticks && places.length <= 13) plot.xaxis.ticker = new Bokeh.FixedTicker({ ticks: places });
    else if (ticks) plot.xaxes[0].ticker.min_interval = 1;
    plot.yaxis.formatter = new Bokeh.NumeralTickFormatter({ format });
    plot.xgrid.visible = false;
    const inOrder = lines.toSorted((a, b) => Boolean(a.marker) - Boolean(b.marker));
    addTips(
      plot,
      inOrder.flatMap((line) => drawLine(plot, line)),
    );
  });
}

function drawLine(plot, { name, colour, marker, dashed, points }) {
  const stroke = { line_color: colour, line_width: 2, line_dash: dashed ? [6, 4] : [] };
  if (!marker) stroke.line_dash = [2, 3];
  if (!marker && points.length === 1) {
    plot.add_layout(new Bokeh.Span({ location: points[0].value, dimension: "width", ...stroke }));
    return [];
  }
  const rows = points.map(({ x, value, low, high }) => {
    const range = low < high ? ` (${low.toFixed(3)} to ${high.toFixed(3)})` : "";
    return { x, y: value, y1: low, y2: high, tip: `${name}: ${value.toFixed(3)}${range}` };
  });
  plot.varea({ ...marks(rows, "x", "y1", "y2"), fill_color: colour, fill_alpha: 0.16 });
  plot.line({ ...marks(rows, "x", "y"), ...stroke });
  if (!marker) return [];
  const fill_color = dashed ? "white" : colour;
  const style = { marker, size: rows.length > 20 ? 4 : 8, line_color: colour, line_width: 1.5 };
  return [plot.scatter({ ...marks(rows, "x", "y"), ...style, fill_color })];
}

/** A bar for each of the `rows`, {name, value, text, colour}, under its name.
 * A row's `range`, {low, high, value}, is drawn over it. */
export function barChart(rows, title, format) {
  const ends = rows.flatMap(({ value, range }) => [value, range?.low ?? 0, range?.high ?? 0]);
  const [low, high] = [Math.min(0, ...ends), Math.max(1e-4, ...ends)];
  const options = {
    x_axis_label: title,
    x_range: [low, high + 0.03 * (high - low)],
    y_range: [rows.length - 0.6, -0.65],
  };
  return chart(title, 50 + 36 * rows.length, options, (plot, width) => {
    plot.yaxis.visible = plot.ygrid.visible = false;
    plot.min_border_left = plot.min_border_right = 14;
    plot.xaxis.formatter = new Bokeh.NumeralTickFormatter({ format });
    const bars = rows.map(({ value, colour }, y) => ({
      y,
      right: value,
      fill_color: colour ?? BLUE,
    }));
    plot.hbar({
      ...marks(bars, "y", "right", "fill_color"),
      left: 0,
      height: 0.32,
      line_color: null,
    });
    const ranges = rows.flatMap(({ range }, y) =>
      range ? [{ x0: range.low, x1: range.high, y0: y, y1: y }] : [],
    );
    const stroke = { line_color: INK, line_width: 1.5 };
    plot.segment({ ...marks(ranges, "x0", "x1", "y0", "y1"), ...stroke });
    const caps = ranges.flatMap(({ x0, x1, y0 }) => [x0, x1].map((x) => ({ x, y: y0 })));
    plot.scatter({
      ...marks(caps, "x", "y"),
      marker: "dash",
      angle: Math.PI / 2,
      size: 8,
      ...stroke,
    });
    const font = { text_font: FONT, text_font_size: "13px", text_color: INK, y_offset: -7 };
    const names = rows.map((row, y) => ({
      y,
      text: shortened(row.name, Math.floor(width / 7) - 14),
    }));
    plot.text({ ...marks(names, "y", "text"), x: low, ...font });
    const values = rows.map((row, y) => ({ y, text: row.text }));
    plot.text({
      ...marks(values, "y", "text"),
      x: options.x_range[1],
      text_align: "right",
      ...font,
    });
  });
}
