import { changed, go, remember } from "#address.js";
import {
  AXES,
  conceptLink,
  describeCell,
  findCell,
  openCell,
  placeOf,
  rowsWhere,
  wordAddress,
} from "#cells.js";
import { controls, field, menu, placeMenus } from "#controls.js";
import { counted, fill, h, isolated, purityPercent, whole } from "#dom.js";
import { nameText, ownName } from "#names.js";
import { heading, longTable, note } from "#parts.js";
import { distinct, largestFirst } from "#rows.js";
import { conceptMap, STATUSES, statusLegend, statusOf, statusText } from "#views/map.js";

const FILTERS = ["search", "status", "tag", "size", "purity", "sort"];
const SORTS = new Map([
  ["name", nameText],
  ["size", (concept) => concept.size],
  ["types", (concept) => concept.types],
  ["tag", (concept) => concept.tag ?? ""],
  ["purity", (concept) => concept.purity ?? -1],
]);

export async function conceptsView(study, asked) {
  const cell = await openCell(findCell(study, asked));
  const state = Object.fromEntries(FILTERS.map((key) => [key, asked[key] ?? ""]));
  const [count, list] = [h("p.note", { role: "status" }), h("div")];
  const map = conceptMap(cell);

  function update(values) {
    if (values) remember(Object.assign(state, values));
    const hits = state.search.trim() ? searchHits(cell, state.search.trim()) : null;
    const found = sorted(filtered(cell, state, hits), state.sort, hits);
    const word = cell.text.names.includes(state.search.trim()) && state.search.trim();
    fill(
      count,
      `${whole(found.length)} of ${counted(cell.concepts.size, "concept")}. `,
      word &&
        h(
          "a",
          { href: wordAddress(cell, word) },
          "Follow “",
          isolated(word),
          "” through the layers",
        ),
    );
    const columns = conceptColumns(cell, state.sort || (hits ? "" : "-size"), hits, (sort, id) => {
      update({ sort });
      document.getElementById(id).focus();
    });
    fill(list, longTable("Concepts", columns, found));
    map.bringOut(found);
  }
  update();

  const caption = `Similar concepts lie close together (t-SNE of their centroids), and larger marks
    hold more words. A concept with few types, 5 or fewer, can never be aligned. Alignment is by token
    matching at theta ${cell.theta}.`;
  return [
    heading("Concepts", describeCell(study, cell)),
    controls(placeMenus(study.cells, AXES, cell.place, (other) => go(changed(placeOf(other))))),
    filterControls(cell, state, update),
    h(
      "div.browser",
      h("section.card", count, list),
      h("section.card.map", statusLegend(Boolean(cell.tags)), map.box, note(caption)),
    ),
  ];
}

function filterControls(cell, state, update) {
  const concepts = [...cell.concepts.values()];
  const input = (key, title, attributes) => {
    const oninput = (event) => update({ [key]: event.target.value });
    return field(title, h("input", { id: key, value: state[key], oninput, ...attributes }));
  };
  const choice = (key, title, choices) =>
    menu(key, title, [["", "all"], ...choices], state[key], (value) => update({ [key]: value }));
  const statuses = [...STATUSES.keys()].flatMap((status) => {
    const size = concepts.filter((concept) => statusOf(concept) === status).length;
    const text = `${statusText(status, Boolean(cell.tags))} (${size})`;
    return size || status === state.status ? [[status, text]] : [];
  });
  const tags = distinct([...concepts.map((concept) => concept.tag), state.tag]).filter(Boolean);
  return controls(
    input("search", "Search", { type: "search", dir: "auto", placeholder: "A word, or *ing" }),
    choice("status", "Show", statuses),
    tags.length > 0 && choice("tag", "Main tag", tags.sort()),
    input("size", "Words at least", { type: "number", min: 0 }),
    cell.tags && input("purity", "Purity at least (%)", { type: "number", min: 0, max: 100 }),
  );
}

/** A Map from each concept to how many of its words match, in any case. `*` stands for any letters.
 * Without a `*` the whole word must match, unless no word does: then its start is enough. */
function searchHits(cell, search) {
  const parts = search.split(/\*+/).map((part) => part.replace(/[\\^$.+?()[\]{}|/]/g, "\\$&"));
  const matches = (end) => {
    const pattern = new RegExp(`^${parts.join(".*")}${end}`, "iu");
    return cell.text.names.map((word) => pattern.test(word));
  };
  const exact = search === "*" ? cell.text.names.map((word) => word === "*") : matches("$");
  const wanted = exact.includes(true) ? exact : matches("");
  const rows = rowsWhere(cell.text.numbers, (number) => wanted[number]);
  return new Map(largestFirst(rows, (row) => cell.members[row]).map(([n, own]) => [n, own.length]));
}

function filtered(cell, state, hits) {
  const search = state.search.trim().toLowerCase();
  const named = (concept) => ownName(concept).toLowerCase().includes(search);
  return [...cell.concepts.values()].filter(
    (concept) =>
      (!hits || hits.has(concept.concept) || named(concept)) &&
      (!state.status || statusOf(concept) === state.status) &&
      (!state.tag || concept.tag === state.tag) &&
      concept.size >= Number(state.size) &&
      (!cell.tags || purityPercent(concept) >= Number(state.purity)),
  );
}

/** `sort` is a column's key, with a minus sign for descending. */
function sorted(concepts, sort, hits) {
  const relevance = (concept) => (hits ? (hits.get(concept.concept) ?? 0) : concept.size);
  concepts.sort((a, b) => relevance(b) - relevance(a));
  const keyOf = SORTS.get(sort.replace("-", ""));
  if (!keyOf) return concepts;
  const sign = sort.startsWith("-") ? -1 : 1;
  const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b) : a - b);
  return concepts.sort((a, b) => sign * compare(keyOf(a), keyOf(b)));
}

function conceptColumns(cell, sort, hits, sortBy) {
  const sortable = (key, text, numeric, show) => {
    const [first, second] = numeric ? [`-${key}`, key] : [key, `-${key}`];
    const id = `sort-${key}`;
    const onclick = () => sortBy(sort === first ? second : first, id);
    const direction = sort === key ? "ascending" : sort === `-${key}` && "descending";
    const title = h("button", { id, type: "button", onclick }, text);
    return { title, numeric, sorted: direction, cell: show, minor: key === "types" };
  };
  const name = (concept) => {
    const status = statusOf(concept);
    const { colour, sign } = STATUSES.get(status);
    const title = statusText(status, Boolean(cell.tags));
    const key = h("span.key", { style: `color: ${colour}`, role: "img", title }, sign);
    return [key, conceptLink(cell, concept)];
  };
  const purity = (concept) => concept.purity && `${purityPercent(concept)}%`;
  return [
    sortable("name", "Concept", false, name),
    hits && { title: "Found", numeric: true, cell: (each) => whole(hits.get(each.concept) ?? 0) },
    sortable("size", cell.text.lengths ? "Members" : "Words", true, (each) => whole(each.size)),
    sortable("types", "Types", true, (concept) => whole(concept.types)),
    cell.tags && sortable("tag", "Tag", false, (concept) => isolated(concept.tag)),
    cell.tags && sortable("purity", "Purity", true, purity),
  ].filter(Boolean);
}
