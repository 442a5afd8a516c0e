import { address, currentAddress, go } from "#address.js";
import { controls, menu, oneOf, substitutes } from "#controls.js";
import { loadTable } from "#data.js";
import { counted, fixed, h, isolated } from "#dom.js";
import { download, heading, hiddenUntilClicked, note } from "#parts.js";
import { quoted } from "#quoting.js";
import { varies } from "#rows.js";
import { longTable, sortedRows } from "#tables.js";

const PLACE =
  /^(concept_|other_)?(model|variant|task|labels|unit|pooling|site|algorithm|clusters|seed|features|classifier|split)$/;

export async function tableView(study, asked) {
  const name = oneOf(study.tables, asked.table);
  const { columns, rows } = await loadTable(name);
  const filters = columns.filter((key) => key in asked);
  const found = rows.filter((row) => filters.every((key) => `${row[key]}` === asked[key]));
  const column = (key) => {
    const numeric = rows.some((row) => typeof row[key] === "number");
    const real = numeric && key !== "theta" && rows.some((row) => row[key] % 1);
    const cell = (row) => {
      if (row[key] === null) return null;
      const text = real ? fixed(row[key]) : isolated(`${row[key]}`);
      if (key === "probe_words") return hiddenUntilClicked("Show", () => text, rows.indexOf(row));
      return key === "name" && row.concept !== null ? quoted(text) : text;
    };
    return { key, title: key.replaceAll("_", " "), numeric, cell };
  };
  // What all the rows share is said once, which leaves room for their figures.
  const shared = (key) => found.length > 1 && PLACE.test(key) && !varies(found, key);
  const stated = columns.filter((key) => filters.includes(key) || shared(key));
  const shown = columns.filter((key) => !stated.includes(key)).map(column);
  const where = stated.map((key) =>
    `${key} = ${asked[key] ?? found[0][key]}`.replace(/ null$/, " none"),
  );
  const onclick = () => {
    const sorted = sortedRows(shown, found, currentAddress().asked.sort);
    const lines = [columns, ...sorted.map((row) => columns.map((key) => row[key]))];
    const text = lines.map((line) => `${line.map(asField).join("\t")}\n`).join("");
    download(`${name}${filters.length ? "-filtered" : ""}.tsv`, text);
  };
  return [
    heading(`Table: ${name}`, where.join(", ")),
    substitutes(asked, { table: name }),
    controls(
      menu("table", "Table", study.tables, name, (table) => go(address("table", { table }))),
      h("button", { type: "button", onclick }, `Download ${counted(found.length, "row")}`),
    ),
    h(
      "section.card.raw",
      filters.length > 0 &&
        note(
          `${found.length} of ${counted(rows.length, "row")}. `,
          h("a", { href: address("table", { table: name }) }, "All rows"),
        ),
      longTable(name, shown, found, { atOnce: 100 }),
      note("A dash is a value that does not apply. The run's folder “tables” has further tables."),
    ),
  ];
}

/** As in the run's own tables, text that a spreadsheet would run as a formula gets an apostrophe. */
function asField(value) {
  if (typeof value !== "string") return value ?? "";
  const text = /^(\s*[=+\-@]|[\t\r])/.test(value) ? `'${value}` : value;
  return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
