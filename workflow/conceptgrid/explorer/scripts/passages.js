// Finds a row's characters in its passage (passages.py). Offsets count code points, as Python's do,
// so a text is indexed only as an array of those.

import { load, unpack } from "#data.js";

const EXCERPT_CHARACTERS = 90;
export const EXCERPT_LINE_BREAKS = 2;
// A cut moves by up to this many characters to fall between two words.
const LONGEST_WORD = 20;

/** A row's `passage` and `part` by their numbers, its `start` and `end` in that part, and the
 * passage's `parts` and their `count`. A part is a turn, one text of a pair, or a whole text. */
export async function placeOfRow(cell, row) {
  const { name, rowsPerFile } = cell.text.passages;
  const file = await load(`${name}-${Math.floor(row / rowsPerFile)}`, unpackPlaces);
  const [passage, part, start, length] = file.columns.map((column) => column[row % rowsPerFile]);
  const { parts, count } = file.passages[passage];
  const end = Math.min(start + length, parts[part].length);
  return { row, passage, part, start, end, parts, count };
}

async function unpackPlaces({ passages, passage, part, start, length }) {
  return { passages, columns: await Promise.all([passage, part, start, length].map(unpack)) };
}

/** A few lines around a row. */
export function excerptAt(place) {
  const part = place.parts[place.part];
  return stretchAround(part, place, EXCERPT_CHARACTERS, EXCERPT_LINE_BREAKS);
}

/** The stretches that show a row's passage, each with the number of its `part`. A long part gives
 * what surrounds the row, or else its opening. */
export function passageAt(cell, place) {
  const { longestWhole, charactersAround, turnsAround } = cell.text.passages;
  const first = Math.max(0, place.part - turnsAround);
  const stop = Math.min(place.count, place.part + turnsAround + 1);
  return Array.from({ length: stop - first }, (_, n) => {
    const part = place.parts[first + n];
    const around = first + n === place.part ? place : { start: 0, end: 0 };
    const reach = part.length > longestWhole ? charactersAround : part.length;
    return { ...stretchAround(part, around, reach), part: first + n };
  });
}

/** Up to `reach` characters and `lineBreaks` on each side of a range: its `letters`, the offset of
 * the `first`, its part's `label`, and whether the part goes on `before` and `after` it. */
function stretchAround(part, { start, end }, reach, lineBreaks = Infinity) {
  const [offset, text] = part.stretches.findLast(([first]) => first <= start);
  const letters = [...text];
  const left = letters.slice(Math.max(0, start - offset - reach), start - offset).reverse();
  const right = letters.slice(end - offset, end - offset + reach);
  const first = start - lettersToKeep(left, left.length < start, lineBreaks);
  const stop = end + lettersToKeep(right, end + right.length < part.length, lineBreaks);
  return {
    letters: letters.slice(first - offset, stop - offset),
    first,
    label: part.label,
    before: first > 0,
    after: stop < part.length,
  };
}

/** How many to show of the letters that lead away from a row. `goesOn` says that more follow. */
function lettersToKeep(letters, goesOn, lineBreaks) {
  let seen = 0;
  const lastBreak = letters.findIndex((letter) => letter === "\n" && ++seen > lineBreaks);
  if (lastBreak < 0 && !goesOn) return letters.length;
  const space = letters.findLastIndex((letter) => /\s/.test(letter));
  let kept = space >= 0 && letters.length - space <= LONGEST_WORD ? space : letters.length;
  if (lastBreak >= 0) kept = lastBreak;
  while (kept > 0 && /\s/.test(letters[kept - 1])) kept--;
  return kept;
}
