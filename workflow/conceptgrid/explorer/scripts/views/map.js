// The 2-D map of a cell's concepts. Marks and labels are links, in a box that scrolls when zoomed.

import { conceptAddress } from "#cells.js";
import { BLUE, legend, ORANGE } from "#charts.js";
import { counted, fill, h, isolated, shortened } from "#dom.js";
import { memory } from "#history.js";
import { nameText, ownName } from "#names.js";
import { quoted } from "#quoting.js";
import { rowNoun, visible } from "#wording.js";

export const STATUSES = new Map([
  ["unaligned", { text: "unaligned", colour: ORANGE, sign: "●" }],
  ["aligned", { text: "aligned", colour: BLUE, sign: "■" }],
  ["few", { text: "few types", colour: "#9aa1ab", sign: "▲" }],
]);

export function statusOf(concept) {
  if (!concept.eligible) return "few";
  return concept.aligned ? "aligned" : "unaligned";
}

export function statusText(status, tagged) {
  return tagged || status === "few" ? STATUSES.get(status).text : "many types";
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const MOST_ZOOM = 16;
const MOST_LABELS = 300;

/** The map, and a function that brings out the concepts of a list. The others fade, and are inert. */
export function conceptMap(cell) {
  const kept = memory();
  const marks = marksOf(cell);
  let chosen = marks;
  const labels = h("div", { "aria-hidden": "true" });
  const sheet = h("div.sheet", ...marks.map((mark) => mark.link), labels);
  const box = h("div.scrolling", { role: "group", "aria-label": "Map", tabindex: -1 }, sheet);
  const tip = h("p.tip", { "aria-hidden": "true" });
  const markOf = (element) => marks.find((mark) => mark.link.href === element.closest("a")?.href);
  const offset = ({ x, y }, from) => [
    x * sheet.clientWidth - from[0],
    y * sheet.clientHeight - from[1],
  ];
  const least = (list, cost) => list.reduce((a, b) => (cost(b) < cost(a) ? b : a), list[0]);

  function point(mark) {
    sheet.querySelector(".pointed")?.classList.remove("pointed");
    mark?.link.classList.add("pointed");
    fill(tip, mark && isolated(mark.link.ariaLabel));
  }
  // Of marks that overlap, the one whose middle is nearest comes on top, and so takes the click.
  sheet.onpointerdown = sheet.onpointermove = ({ target, clientX, clientY }) => {
    if (!target.matches(".mark")) return point(markOf(target));
    const under = document.elementsFromPoint(clientX, clientY);
    const { left, top } = sheet.getBoundingClientRect();
    const distance = (mark) => Math.hypot(...offset(mark, [clientX - left, clientY - top]));
    point(
      least(
        chosen.filter((mark) => under.includes(mark.link)),
        distance,
      ),
    );
  };
  box.onpointermove = ({ buttons, pointerType, movementX, movementY }) => {
    if (buttons && pointerType === "mouse") box.scrollBy(-movementX, -movementY);
  };
  // The map is one stop for Tab, and the arrows move within it.
  function stopAt(stop) {
    for (const mark of marks) mark.link.tabIndex = mark === stop ? 0 : -1;
  }
  sheet.addEventListener("focusin", ({ target }) => {
    stopAt(markOf(target));
    point(markOf(target));
  });
  sheet.onkeydown = (event) => {
    if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [[dx, dy], from] = [ARROWS[event.key], markOf(event.target)];
    const ahead = ({ x, y }) => (x - from.x) * dx + (y - from.y) * dy;
    const aside = ({ x, y }) => Math.abs((x - from.x) * dy + (y - from.y) * dx);
    const cost = (mark) => ahead(mark) + 2 * aside(mark);
    least(
      chosen.filter((mark) => ahead(mark) > 0),
      cost,
    )?.link.focus();
  };

  function zoomBy(factor) {
    const before = kept.get("zoom") ?? 1;
    const zoom = Math.min(MOST_ZOOM, Math.max(1, before * factor));
    const centred = (scroll, size) => ((scroll + size / 2) * zoom) / before - size / 2;
    const to = [centred(box.scrollLeft, box.clientWidth), centred(box.scrollTop, box.clientHeight)];
    kept.set("zoom", zoom);
    sheet.style.width = sheet.style.height = `${100 * zoom}%`;
    box.scrollTo(...to);
  }
  zoomBy(1);
  const relabel = () => fill(labels, labelsThatFit(chosen, sheet.clientWidth, sheet.clientHeight));
  new ResizeObserver(relabel).observe(sheet);

  function bringOut(list) {
    const wanted = new Set(list);
    chosen = marks.filter((mark) => wanted.has(mark.concept));
    for (const mark of marks) mark.link.inert = !wanted.has(mark.concept);
    stopAt(chosen[0]);
    point(null);
    relabel();
  }
  const tagged = Boolean(cell.tags);
  const keys = [...STATUSES]
    .filter(([status]) => tagged || status !== "aligned")
    .map(([status, key]) => ({ ...key, name: statusText(status, tagged) }));
  const button = (text, name, factor) =>
    h("button", { type: "button", "aria-label": name, onclick: () => zoomBy(factor) }, text);
  const zooms = h("div.controls", button("+", "Zoom in", 2), button("−", "Zoom out", 0.5));
  return {
    content: [h("div.title", legend(keys), zooms), box, tip],
    bringOut,
    focus: () => chosen[0]?.link.focus(),
  };
}

/** The largest first. `x` and `y` are shares of the sheet, and `size` is in pixels. */
function marksOf(cell) {
  const concepts = [...cell.concepts.values()].sort((a, b) => b.size - a.size);
  const largest = Math.min(520, innerWidth) * Math.min(0.042, 0.8 / Math.sqrt(concepts.length));
  const [across, up] = [0, 1].map((axis) => {
    const values = concepts.map((concept) => concept.place[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return ({ place }) => (high > low ? 0.06 + (0.88 * (place[axis] - low)) / (high - low) : 0.5);
  });
  const noun = rowNoun(cell.place);
  const gap = Math.min(0.007, 0.1 / Math.sqrt(concepts.length));
  // No two spots share a square as wide as the gap, so only nine squares can hold a near one.
  const spots = new Map();
  const square = (x, y) => `${Math.floor(x / gap)} ${Math.floor(y / gap)}`;
  const isTaken = (x, y) =>
    [x - gap, x, x + gap]
      .flatMap((column) => [y - gap, y, y + gap].map((line) => spots.get(square(column, line))))
      .some((spot) => spot && Math.abs(spot.x - x) < gap && Math.abs(spot.y - y) < gap);
  return concepts.map((concept) => {
    // t-SNE can put concepts on one spot. They move out along a spiral until each can be chosen.
    let [x, y] = [across(concept), 1 - up(concept)];
    for (let turn = 1; isTaken(x, y); turn++) {
      x += gap * Math.cos(2 * Math.sqrt(turn));
      y += gap * Math.sin(2 * Math.sqrt(turn));
    }
    spots.set(square(x, y), { x, y });
    const status = statusOf(concept);
    const size = 5 + largest * Math.sqrt(concept.size / concepts[0].size);
    const link = h(`a.mark.${status}`, {
      id: `mark-${concept.concept}`,
      href: conceptAddress(cell, concept.concept),
      "aria-label": `#${concept.concept} ${nameText(concept)}, ${counted(concept.size, noun)}`,
      style: `left: ${100 * x}%; top: ${100 * y}%; width: ${size}px; color: ${STATUSES.get(status).colour}`,
    });
    return { concept, x, y, size, link };
  });
}

/** Labels for the largest marks, each where it covers no other label and no mark's middle. */
function labelsThatFit(marks, width, height) {
  const taken = marks.map(({ x, y }) => ({ x: x * width, y: y * height, w: 3, h: 3 }));
  return marks.slice(0, MOST_LABELS).map(({ concept, size, link }, n) => {
    const name = ownName(concept) || quoted(visible(concept.words[0]), `#${concept.concept}`);
    const text = shortened(name, 16);
    // Half its width and height. Letters from U+2E80 on, such as Chinese, are twice as wide.
    const [w, half] = [3.6 * (text.length + (text.match(/[\u2e80-\ud7ff]/g)?.length ?? 0)) + 2, 8];
    const { x, y } = taken[n];
    const [dx, dy] = [w + size / 2 + 1, half + size / 2 + 1];
    const free = ([x, y]) =>
      Math.min(x, width - x) > w &&
      Math.min(y, height - y) > half &&
      taken.every(
        (each) => Math.abs(each.x - x) > each.w + w || Math.abs(each.y - y) > each.h + half,
      );
    const spot = [
      [x, y - dy],
      [x, y + dy],
    ]
      .concat([
        [x + dx, y],
        [x - dx, y],
      ])
      .find(free);
    if (!spot) return null;
    taken.push({ x: spot[0], y: spot[1], w: w + 4, h: half + 2 });
    const style = `left: ${spot[0]}px; top: ${spot[1]}px; max-width: ${2 * w}px`;
    return h("a.label", { href: link.href, tabindex: -1, style }, isolated(text));
  });
}
