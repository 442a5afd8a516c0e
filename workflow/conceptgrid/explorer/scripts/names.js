// Users' names for concepts. A name is tied to a concept's key, a hash of its members.
// Those that the workflow has not seen yet are drafts, which the browser keeps.

import { h, isolated, joined } from "#dom.js";

const DRAFTS = `conceptgrid names ${location.pathname}`;
const drafts = new Map();
let published = { names: {} };

export function startNames(file) {
  published = file;
  try {
    for (const [key, draft] of JSON.parse(localStorage.getItem(DRAFTS)) ?? []) {
      // Once the file says something new about a concept, the file is right.
      if (draft.before === publishedName(key)) drafts.set(key, draft);
    }
  } catch {
    // Storage is off or holds something else. Drafts then last until the page is closed.
  }
}

function publishedName(key) {
  return published.names[key]?.name ?? "";
}

export function ownName(concept) {
  return drafts.get(concept.key)?.entry.name ?? publishedName(concept.key);
}

/** `entry` has the `name`, and notes for a reader of the file. An empty name removes it. */
export function setName(key, entry) {
  const before = publishedName(key);
  if (entry.name === before) drafts.delete(key);
  else drafts.set(key, { before, entry });
  try {
    localStorage.setItem(DRAFTS, JSON.stringify([...drafts]));
  } catch {
    // As above.
  }
}

export function isDraft(key) {
  return drafts.has(key);
}

export function draftCount() {
  return drafts.size;
}

/** What the file of names should now hold. */
export function namesFile() {
  const edits = [...drafts].map(([key, draft]) => [key, draft.entry]);
  const entries = [...new Map([...Object.entries(published.names), ...edits])];
  return { ...published, names: Object.fromEntries(entries.filter(([, entry]) => entry.name)) };
}

export function automaticName(concept) {
  return [
    joined(concept.words.map(isolated), " · "),
    concept.traits && h("span.traits", " ", isolated(concept.traits)),
  ];
}

export function nameOf(concept) {
  return ownName(concept) ? h("bdi.own", ownName(concept)) : automaticName(concept);
}

/** For charts and titles, which take no elements. */
export function nameText(concept) {
  return ownName(concept) || `${concept.words.join(" · ")} ${concept.traits}`.trim();
}
