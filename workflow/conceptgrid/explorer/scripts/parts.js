// Pieces that several views share.

import { address } from "#address.js";
import { fill, h, percent, whole } from "#dom.js";

const ROWS_AT_ONCE = 50;

export function heading(title, subtitle) {
  return h("hgroup", h("h1", { tabindex: -1 }, title), subtitle && h("p", subtitle));
}

export function card(title, ...content) {
  return h("section.card", h("h2", title), content);
}

export function note(...content) {
  return h("p.note", content);
}

/** A card of charts, whose caption leads to the rows of the table that they show. */
export function figureCard(title, content, caption, table, only = {}) {
  const link = h("a", { href: address("table", { table, ...only }) }, `Table: ${table}`);
  return card(title, h("figure", content, h("figcaption", caption, " ", link)));
}

export function sideBySide(...content) {
  return h("div.columns", content);
}

export function itemList(items) {
  return h(
    "ul.items",
    items.map((item) => h("li", item)),
  );
}

/** A list of [label, count] with a bar for each one's share of `size`. */
export function shareList(entries, size) {
  const item = ([label, count]) =>
    h(
      "li",
      h("span.label", label),
      h("span.share", { title: `${whole(count)} of ${whole(size)}` }, percent(count / size)),
      h("span.bar", h("span", { style: `width: ${(100 * count) / size}%` })),
    );
  return h("ul.shares", entries.map(item));
}

/** A table that grows on request. `columns` are {title, cell(row), numeric, sorted, minor}. */
export function longTable(label, columns, rows, atOnce = ROWS_AT_ONCE) {
  const classes = (column) => `${column.numeric ? ".numeric" : ""}${column.minor ? ".minor" : ""}`;
  const head = columns.map((column) =>
    h(`th${classes(column)}`, { scope: "col", "aria-sort": column.sorted }, column.title),
  );
  const line = (row) =>
    h(
      "tr",
      columns.map((column) => h(`td${classes(column)}`, column.cell(row))),
    );
  const body = h("tbody");
  const more = h("button.more", {
    type: "button",
    onclick: () => grow().querySelector("a")?.focus(),
  });
  function grow() {
    const added = rows.slice(body.children.length, body.children.length + atOnce).map(line);
    body.append(...added);
    more.hidden = body.children.length === rows.length;
    fill(more, `Show more (${whole(rows.length - body.children.length)} left)`);
    return added[0];
  }
  grow();
  const table = h("table", { "aria-label": label }, h("thead", h("tr", head)), body);
  return [h("div.scrolling", table), more];
}

/** Content that is not even in the page until the reader opens it. */
export function hiddenUntilClicked(title, content) {
  const box = h("div");
  const ontoggle = async () => fill(box, details.open && (await content()));
  const details = h("details", { ontoggle }, h("summary", title), box);
  return details;
}
