// The fitted rows in which a concept is active.
//
// Each row has a `strongest` concept. Where rows have several concepts, or strengths, a cell also
// has `codes`: a sparse matrix whose lines load on demand (codes.py).

import { withStrongest } from "#cells.js";
import { load, unpack } from "#data.js";
import { largestFirst } from "#rows.js";

/** What `strongest` holds for a row that has no concept. */
export const NOT_CLUSTERED = -1;
export const NO_CONCEPT = -2;

// A comparison loads at most this many files of codes.
const MOST_FILES = 20;

export function rowsWhere(numbers, test) {
  const rows = [];
  for (let row = 0; row < numbers.length; row++) if (test(numbers[row])) rows.push(row);
  return rows;
}

/** A concept's ascending `rows`. With codes, also `strengths`: a Map from each of those rows to
 * its share of the concept's peak. */
export async function membersOf(cell, number) {
  if (!cell.files.codes) {
    return { rows: rowsWhere((await withStrongest(cell)).strongest, (each) => each === number) };
  }
  const codes = await load(cell.files.codes);
  const { indices, values } = lineOf(await linesIn(codes, fileOf(codes, number)), number);
  const rows = [...indices];
  return { rows, strengths: new Map(rows.map((row, n) => [row, values[n] / codes.levels])) };
}

/** `closest` has [concept, Jaccard index] for the concepts that share some of these rows, the
 * closest first. The cell must have its `strongest`. Of large codes, only the files are read that
 * hold the rows' commonest strongest concepts, and then the comparison is not `complete`. */
export async function overlaps(cell, rows) {
  const leading = countByStrongest(cell, rows);
  const { shared, complete } = cell.files.codes
    ? await sharedWithCodes(await load(cell.files.codes), new Set(rows), [...leading.keys()])
    : { shared: sharedWithClusters(cell, leading), complete: true };
  const closest = shared
    .filter(({ both }) => both > 0)
    .map(({ number, both, size }) => [number, both / (rows.length + size - both)])
    .sort((a, b) => b[1] - a[1]);
  return { closest, complete };
}

function sharedWithClusters(cell, leading) {
  const sizes = new Map([...leading.keys()].map((number) => [number, 0]));
  for (const number of cell.strongest) {
    if (sizes.has(number)) sizes.set(number, sizes.get(number) + 1);
  }
  return [...leading].map(([number, both]) => ({ number, both, size: sizes.get(number) }));
}

async function sharedWithCodes(codes, wanted, likely) {
  const inOrder = new Set([...likely.map((each) => fileOf(codes, each)), ...codes.firsts.keys()]);
  const files = [...inOrder].slice(0, MOST_FILES);
  const loaded = await Promise.all(files.map((file) => linesIn(codes, file)));
  const shared = loaded.flatMap((lines) =>
    Array.from({ length: lines.bounds.length - 1 }, (_, n) => {
      const { indices } = lineOf(lines, lines.first + n);
      const both = indices.reduce((count, row) => count + wanted.has(row), 0);
      return { number: lines.first + n, both, size: indices.length };
    }),
  );
  return { shared, complete: files.length === inOrder.size };
}

/** A Map from each concept to the number of these rows in which it is the strongest, the most
 * first. */
export function countByStrongest(cell, rows) {
  const groups = largestFirst(rows, (row) => cell.strongest[row]);
  return new Map(groups.flatMap(([number, own]) => (number < 0 ? [] : [[number, own.length]])));
}

function fileOf({ firsts }, number) {
  return firsts.findLastIndex((first) => first <= number);
}

async function linesIn({ name, firsts }, file) {
  return { first: firsts[file], ...(await load(`${name}-${file}`, unpackLines)) };
}

function lineOf({ first, bounds, indices, values }, number) {
  const [start, end] = [0, 1].map((next) => bounds[number - first + next] ?? indices.length);
  return { indices: indices.subarray(start, end), values: values.subarray(start, end) };
}

async function unpackLines(packed) {
  const [bounds, indices, values] = await Promise.all(
    [packed.bounds, packed.steps, packed.values].map(unpack),
  );
  for (let n = 1; n < indices.length; n++) indices[n] += indices[n - 1];
  return { bounds, indices, values };
}
