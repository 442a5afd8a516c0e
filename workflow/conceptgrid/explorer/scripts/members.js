// The rows in which a concept is active, and the concepts that are active in a word.
//
// An open cell has each row's `strongest` concept. Where rows have several concepts, or strengths,
// it also has `codes`: the index of two sparse matrices, whose lines load on demand (codes.py).

import { load, unpack } from "#data.js";
import { grouped } from "#rows.js";

/** What `strongest` holds for a row that has no concept. */
export const NOT_CLUSTERED = -1;
export const NO_CONCEPT = -2;

export function rowsWhere(numbers, test) {
  const rows = [];
  for (let row = 0; row < numbers.length; row++) if (test(numbers[row])) rows.push(row);
  return rows;
}

/** A concept's ascending `rows`. With codes, also `strengths`: a Map from each of those rows to
 * its share of the concept's peak. */
export async function membersOf(cell, number) {
  if (!cell.codes) return { rows: rowsWhere(cell.strongest, (each) => each === number) };
  const { indices, values } = await lineOf(cell.codes.members, number);
  const rows = [...indices];
  return { rows, strengths: new Map(rows.map((row, n) => [row, values[n] / cell.codes.levels])) };
}

/** A Map from each concept to the number of its rows that have one of these word types. */
export async function conceptsOfTypes(cell, types) {
  if (!cell.codes) {
    const wanted = new Set(types);
    const rows = rowsWhere(cell.text.numbers, (type) => wanted.has(type));
    return countByStrongest(cell, rows);
  }
  const lines = await Promise.all(types.map((type) => lineOf(cell.codes.types, type)));
  const counts = new Map();
  for (const { indices, values } of lines) {
    for (const [n, number] of indices.entries()) {
      counts.set(number, (counts.get(number) ?? 0) + values[n]);
    }
  }
  return counts;
}

/** [concept, Jaccard index] for the concepts that share some of these rows, the closest first.
 * This loads all of a cell's codes. */
export async function overlaps(cell, rows) {
  const wanted = new Set(rows);
  const countShared = async (number) => {
    const { indices } = await lineOf(cell.codes.members, number);
    return [number, indices.filter((row) => wanted.has(row)).length];
  };
  const shared = cell.codes
    ? await Promise.all([...cell.concepts.keys()].map(countShared))
    : [...countByStrongest(cell, rows)];
  return shared
    .filter(([, both]) => both > 0)
    .map(([number, both]) => [number, both / (rows.length + cell.concepts.get(number).size - both)])
    .sort((a, b) => b[1] - a[1]);
}

/** A Map from each concept to the number of these rows in which it is the strongest. */
export function countByStrongest(cell, rows) {
  const groups = [...grouped(rows, (row) => cell.strongest[row])];
  return new Map(groups.flatMap(([number, own]) => (number < 0 ? [] : [[number, own.length]])));
}

async function lineOf({ name, firsts }, line) {
  const file = firsts.findLastIndex((first) => first <= line);
  const { bounds, indices, values } = await load(`${name}-${file}`, unpackLines);
  // The matrix of types ends with the last one that was clustered.
  const [start, end] = [0, 1].map((next) => bounds[line - firsts[file] + next] ?? values.length);
  return { indices: indices.subarray(start, end), values: values.subarray(start, end) };
}

async function unpackLines(packed) {
  const [bounds, indices, values] = await Promise.all(
    [packed.bounds, packed.steps, packed.values].map(unpack),
  );
  for (let n = 1; n < indices.length; n++) indices[n] += indices[n - 1];
  return { bounds, indices, values };
}
