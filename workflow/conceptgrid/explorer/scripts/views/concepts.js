import { changed, go, remember } from "#address.js";
import {
  AXES,
  conceptLink,
  describeCell,
  enterCell,
  findCell,
  placeOf,
  wordAddress,
} from "#cells.js";
import { controls, field, menu, placeMenus, substitutes } from "#controls.js";
import {
  counted,
  fill,
  fixed,
  h,
  isolated,
  joined,
  purityPercent,
  purityText,
  thetaText,
  whole,
} from "#dom.js";
import { conceptsOfTypes, rowsWhere } from "#members.js";
import { allNames, nameLink, nameText, ownName } from "#names.js";
import { heading, note, problemNote } from "#parts.js";
import { distinct } from "#rows.js";
import { longTable } from "#tables.js";
import { excess } from "#views/effects.js";
import { conceptMap, STATUSES, statusOf, statusText } from "#views/map.js";
import { clusteringWarnings } from "#warnings.js";
import { capitalised, rowNoun, visible } from "#wording.js";

const FILTERS = ["search", "status", "tag", "size", "purity"];

export async function conceptsView(study, asked) {
  const cell = await enterCell(findCell(study, asked));
  const state = Object.fromEntries(FILTERS.map((key) => [key, asked[key] ?? ""]));
  const [count, list] = [h("p.note", { role: "status" }), h("div")];
  const map = conceptMap(cell);
  const [noun, spellings] = [rowNoun(cell.place), cell.text.names.map(visible)];
  let updates = 0;

  function update(values) {
    remember(Object.assign(state, values));
    draw().catch((error) => fill(list, problemNote(error)));
  }
  async function draw() {
    const [turn, search] = [++updates, state.search.trim()];
    const hits = search ? await conceptsOfTypes(cell, matchingTypes(spellings, search)) : null;
    if (turn !== updates) return;
    const relevance = (concept) => (hits ? (hits.get(concept.concept) ?? 0) : concept.size);
    const found = filtered(cell, state, hits).sort((a, b) => relevance(b) - relevance(a));
    const few = state.status === "unaligned" && filtered(cell, { ...state, status: "few" }, hits);
    const follow = ["Follow “", isolated(search), "” through the layers"];
    fill(
      count,
      `${whole(found.length)} of ${counted(cell.concepts.size, "concept")}. `,
      few.length > 0 && `This leaves out ${whole(few.length)} with too few types to be aligned. `,
      spellings.includes(search) && h("a", { href: wordAddress(cell, search) }, follow),
      search && namedElsewhere(study, cell, search),
    );
    const order = hits ? "-found" : "-size";
    fill(list, longTable("Concepts", conceptColumns(cell, hits), found, { order }));
    map.bringOut(found);
  }
  await draw();

  const meanings = `Purity is the share of a concept's tagged ${noun}s that have its main tag, rounded
    down. A concept is aligned from a purity of ${thetaText(cell.theta)} (token matching) and unaligned below
    it, unless those ${noun}s have few types, 5 or fewer: then it is neither.
    ${cell.codes ? `Each ${noun} counts by its strength.` : ""}`;
  const caption = `Similar concepts lie close together (by t-SNE), and larger marks hold more
    ${noun}s. The arrow keys move from mark to mark.`;
  const toMap = h("button.link", { type: "button", onclick: map.focus }, "Go to the map");
  return [
    heading("Concepts", describeCell(study, cell)),
    substitutes(asked, placeOf(cell)),
    controls(placeMenus(study.cells, AXES, cell.place, (other) => go(changed(placeOf(other))))),
    await clusteringWarnings(study, cell),
    filterControls(cell, state, update),
    h(
      "div.browser",
      h("section.card", h("div.title", count, toMap), list),
      h(
        "section.card.map",
        map.content,
        note(caption),
        note(cell.tags ? meanings : "Few types are 5 or fewer."),
      ),
    ),
  ];
}

/** The reader's names that match the search in other clusterings. */
function namedElsewhere(study, cell, search) {
  const excluded = new Set([...cell.concepts.values()].map((concept) => concept.key));
  for (const key of study.unusedNames) excluded.add(key);
  const links = allNames()
    .filter((row) => !excluded.has(row.key) && isNamed(row, search))
    .map((row) => [nameLink(row), row.entry.place && ` (${row.entry.place})`]);
  return links.length > 0 && [" Named in other clusterings: ", joined(links, "; ")];
}

function isNamed(concept, search) {
  return ownName(concept).toLowerCase().includes(search.toLowerCase());
}

function filterControls(cell, state, update) {
  const [concepts, noun] = [[...cell.concepts.values()], rowNoun(cell.place)];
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
    input("search", "Search", { type: "search", dir: "auto", placeholder: `A ${noun}, or *ing` }),
    choice("status", "Show", statuses),
    tags.length > 0 && choice("tag", "Main tag", tags.sort()),
    input("size", `${capitalised(noun)}s at least`, { type: "number", min: 0 }),
    cell.tags && input("purity", "Purity at least (%)", { type: "number", min: 0, max: 100 }),
  );
}

/** The numbers of the spellings that match, in any case. `*` stands for any letters.
 * Without a `*` the whole word must match, unless no word does: then its start is enough. */
function matchingTypes(spellings, search) {
  const parts = search.split(/\*+/).map((part) => part.replace(/[\\^$.+?()[\]{}|/]/g, "\\$&"));
  const matches = (end) => {
    const pattern = new RegExp(`^${parts.join(".*")}${end}`, "iu");
    return spellings.map((word) => pattern.test(word));
  };
  const exact = search === "*" ? spellings.map((word) => word === "*") : matches("$");
  return rowsWhere(exact.includes(true) ? exact : matches(""), Boolean);
}

function filtered(cell, state, hits) {
  return [...cell.concepts.values()].filter(
    (concept) =>
      (!hits || hits.has(concept.concept) || isNamed(concept, state.search.trim())) &&
      (!state.status || statusOf(concept) === state.status) &&
      (!state.tag || concept.tag === state.tag) &&
      concept.size >= Number(state.size) &&
      (!cell.tags || purityPercent(concept.purity) >= Number(state.purity)),
  );
}

function conceptColumns(cell, hits) {
  const name = (concept) => {
    const status = statusOf(concept);
    const { colour, sign } = STATUSES.get(status);
    const title = statusText(status, Boolean(cell.tags));
    const key = h("span.key", { style: `color: ${colour}`, role: "img", title }, sign);
    return [key, conceptLink(cell, concept)];
  };
  const count = (key, title, value = (concept) => concept[key]) => {
    return { key, title, numeric: true, value, cell: (concept) => whole(value(concept)) };
  };
  const purity = (concept) => concept.purity && purityText(concept.purity);
  const effect = (key, title) => {
    const value = (concept) => excess(concept, key);
    const any = [...cell.concepts.values()].some((concept) => value(concept) !== null);
    return any && { key, title, numeric: true, value, cell: (concept) => fixed(value(concept), 2) };
  };
  return [
    { key: "name", title: "Concept", value: nameText, cell: name },
    hits && count("found", "Found", (concept) => hits.get(concept.concept) ?? 0),
    count("size", cell.text.lengths ? "Members" : `${capitalised(rowNoun(cell.place))}s`),
    count("types", "Types"),
    cell.tags && { key: "tag", title: "Tag" },
    cell.tags && { key: "purity", title: "Purity", numeric: true, cell: purity },
    [...cell.concepts.values()].some((concept) => concept.held_out_words !== null) && {
      key: "name_f1",
      title: "Name's F1",
      numeric: true,
      cell: (concept) => fixed(concept.name_f1, 2),
    },
    effect("ablate", "Removal's effect"),
    effect("steer", "Steering's effect"),
  ].filter(Boolean);
}
