// The 2-D map of a cell's concepts. Marks and labels are links, in a box that scrolls when zoomed.
// Of very many concepts only the largest are marks, and the others are dots on a canvas.

import { go } from "#address.js";
import { conceptAddress } from "#cells.js";
import { BLUE, legend, ORANGE } from "#charts.js";
import { counted, fill, h, isolated, shortened, whole } from "#dom.js";
import { memory } from "#history.js";
import { nameText, ownName } from "#names.js";
import { quoted } from "#quoting.js";
import { extent } from "#rows.js";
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
const MOST_MARKS = 1000;
// How near the pointer must come to a dot, in pixels.
const REACH = 5;

/** The map, and a function that brings out the concepts of a list. The others fade, and are inert. */
export function conceptMap(cell) {
  const kept = memory();
  const spots = spotsOf(cell);
  // `marks` are the spots that have links. Those of them that are `chosen`, and the `dots`, are
  // the concepts of the list.
  let [marks, chosen, dots, pointed] = [[], [], [], null];
  const [links, labels] = [h("div"), h("div", { "aria-hidden": "true" })];
  const canvas = h("canvas", { "aria-hidden": "true" });
  const sheet = h("div.sheet", canvas, links, labels);
  const box = h("div.scrolling", { role: "group", "aria-label": "Map", tabindex: -1 }, sheet);
  const tip = h("p.tip", { "aria-hidden": "true" });
  const markOf = (element) => marks.find((mark) => mark.link.href === element.closest("a")?.href);
  const least = (list, cost) => list.reduce((a, b) => (cost(b) < cost(a) ? b : a), list[0]);

  function point(spot) {
    pointed = spot;
    sheet.querySelector(".pointed")?.classList.remove("pointed");
    spot?.link?.classList.add("pointed");
    sheet.classList.toggle("pointing", Boolean(spot));
    fill(tip, spot && isolated(spotText(cell, spot.concept)));
  }
  // Of marks that overlap, the one whose middle is nearest comes on top, and so takes the click.
  sheet.onpointerdown = sheet.onpointermove = ({ target, clientX, clientY }) => {
    if (target.closest(".label")) return point(markOf(target));
    const { left, top, width, height } = sheet.getBoundingClientRect();
    const distance = ({ x, y }) =>
      Math.hypot(left + x * width - clientX, top + y * height - clientY);
    const under = document.elementsFromPoint(clientX, clientY);
    const near = target.matches(".mark")
      ? chosen.filter((mark) => under.includes(mark.link))
      : dots.filter((dot) => distance(dot) <= REACH);
    point(least(near, distance));
  };
  let dragged = 0;
  box.onpointerdown = () => {
    dragged = 0;
  };
  box.onpointermove = ({ buttons, pointerType, movementX, movementY }) => {
    if (!buttons || pointerType !== "mouse") return;
    box.scrollBy(-movementX, -movementY);
    dragged += Math.hypot(movementX, movementY);
  };
  sheet.onclick = ({ target }) => {
    if (!pointed || dragged > REACH || target.closest("a")) return;
    go(conceptAddress(cell, pointed.concept.concept));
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
  box.onscroll = () => drawDots(canvas, dots, box);
  function redraw() {
    // Among dots there is no free place, so a label then avoids only the labelled marks.
    const avoided = dots.length ? chosen.slice(0, MOST_LABELS / 3) : chosen;
    fill(labels, labelsThatFit(avoided, sheet.clientWidth, sheet.clientHeight));
    drawDots(canvas, dots, box);
  }
  new ResizeObserver(redraw).observe(sheet);

  function bringOut(list) {
    const wanted = new Set(list);
    const found = spots.filter((spot) => wanted.has(spot.concept));
    [chosen, dots] = [found.slice(0, MOST_MARKS), found.slice(MOST_MARKS)];
    const faded = spots.filter((spot) => !wanted.has(spot.concept));
    marks = [...faded.slice(0, MOST_MARKS - chosen.length), ...chosen];
    for (const mark of marks) {
      mark.link ??= linkOf(cell, mark);
      mark.link.inert = !wanted.has(mark.concept);
    }
    fill(
      links,
      marks.map((mark) => mark.link),
    );
    stopAt(chosen[0]);
    point(null);
    redraw();
  }
  const tagged = Boolean(cell.files.tags);
  const keys = [...STATUSES]
    .filter(([status]) => tagged || status !== "aligned")
    .map(([status, key]) => ({ ...key, name: statusText(status, tagged) }));
  const button = (text, name, factor) =>
    h("button", { type: "button", "aria-label": name, onclick: () => zoomBy(factor) }, text);
  const zooms = h("div.controls", button("+", "Zoom in", 2), button("−", "Zoom out", 0.5));
  return {
    content: [h("div.title", legend(keys), zooms), box, tip],
    remark:
      spots.length > MOST_MARKS
        ? `The ${whole(MOST_MARKS)} largest in the list are marks, and the others dots, which a click also opens.`
        : "",
    bringOut,
    focus: () => chosen[0]?.link.focus(),
  };
}

/** The largest first. `x` and `y` are shares of the sheet, and `size` is in pixels. */
function spotsOf(cell) {
  const concepts = cell.concepts.toSorted((a, b) => b.size - a.size);
  const largest =
    Math.min(520, innerWidth) *
    Math.min(0.042, 0.8 / Math.sqrt(Math.min(concepts.length, 4 * MOST_MARKS)));
  const [across, up] = [0, 1].map((axis) => {
    const { low, high } = extent(concepts.map((concept) => concept.place[axis]));
    return ({ place }) => (high > low ? 0.06 + (0.88 * (place[axis] - low)) / (high - low) : 0.5);
  });
  const gap = Math.min(0.007, 0.1 / Math.sqrt(concepts.length));
  // No two spots share a square as wide as the gap, so only nine squares can hold a near one.
  const spots = new Map();
  const square = (x, y) => `${Math.floor(x / gap)} ${Math.floor(y / gap)}`;
  const isTaken = (x, y) =>
    [x - gap, x, x + gap]
      .flatMap((column) => [y - gap, y, y + gap].map((line) => spots.get(square(column, line))))
      .some((spot) => spot && Math.abs(spot.x - x) < gap && Math.abs(spot.y - y) < gap);
  return concepts.map((concept, rank) => {
    let [x, y] = [across(concept), 1 - up(concept)];
    if (rank < MOST_MARKS) {
      // t-SNE can put concepts on one spot. They move out along a spiral until each can be chosen.
      for (let turn = 1; isTaken(x, y); turn++) {
        x += gap * Math.cos(2 * Math.sqrt(turn));
        y += gap * Math.sin(2 * Math.sqrt(turn));
      }
      spots.set(square(x, y), { x, y });
    }
    const size = 5 + largest * Math.sqrt(concept.size / concepts[0].size);
    return { concept, x, y, size, link: null };
  });
}

function spotText(cell, concept) {
  return `#${concept.concept} ${nameText(concept)}, ${counted(concept.size, rowNoun(cell.place))}`;
}

function linkOf(cell, { concept, x, y, size }) {
  const status = statusOf(concept);
  return h(`a.mark.${status}`, {
    id: `mark-${concept.concept}`,
    href: conceptAddress(cell, concept.concept),
    "aria-label": spotText(cell, concept),
    style: `left: ${100 * x}%; top: ${100 * y}%; width: ${size}px; color: ${STATUSES.get(status).colour}`,
  });
}

/** The canvas covers only the part of the sheet that is in view, however far it is zoomed. */
function drawDots(canvas, dots, box) {
  const { clientWidth, clientHeight, scrollWidth, scrollHeight, scrollLeft, scrollTop } = box;
  canvas.hidden = !dots.length;
  if (!dots.length || !clientWidth) return;
  canvas.style.width = `${clientWidth}px`;
  [canvas.width, canvas.height] = [clientWidth * devicePixelRatio, clientHeight * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.globalAlpha = 0.5;
  const side = Math.max(1, Math.min(4, (0.5 * scrollWidth) / Math.sqrt(dots.length)));
  for (const [status, { colour }] of STATUSES) {
    pen.fillStyle = colour;
    for (const { concept, x, y } of dots) {
      const [left, top] = [x * scrollWidth - scrollLeft, y * scrollHeight - scrollTop];
      const isInView = left >= 0 && top >= 0 && left <= clientWidth && top <= clientHeight;
      if (isInView && statusOf(concept) === status)
        pen.fillRect(left - side / 2, top - side / 2, side, side);
    }
  }
}

/** Labels for the largest marks, each where it covers no other label and no mark's middle. */
function labelsThatFit(marks, width, height) {
  const taken = marks.map(({ x, y }) => ({ x: x * width, y: y * height, w: 3, h: 3 }));
  return marks.slice(0, MOST_LABELS).map(({ concept, size, link }, n) => {
    const name = ownName(concept) || quoted(visible(concept.words[0] ?? ""), `#${concept.concept}`);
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
