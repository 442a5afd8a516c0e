import { address, go } from "#address.js";
import { controls, menu, oneOf } from "#controls.js";
import { loadTable } from "#data.js";
import { counted, fixed, h, isolated } from "#dom.js";
import { heading, hiddenUntilClicked, longTable, note } from "#parts.js";
import { varies } from "#rows.js";

const PLACE =
  /^(concept_)?(model|variant|task|labels|unit|pooling|algorithm|clusters|seed|features|classifier|split)$/;

export async function tableView(study, asked) {
  const name = oneOf(study.tables, asked.table);
  const { columns, rows } = await loadTable(name);
  const filters = columns.filter((key) => key in asked);
  const found = rows.filter((row) => filters.every((key) => `${row[key]}` === asked[key]));
  const column = (key) => {
    const numeric = rows.some((row) => typeof row[key] === "number");
    const real = numeric && key !== "theta" && rows.some((row) => row[key] % 1);
    const text = (row) => (real ? fixed(row[key]) : isolated(`${row[key] ?? ""}`));
    const guarded = (row) => row[key] && hiddenUntilClicked("Show", () => text(row));
    return {
      title: key.replaceAll("_", " "),
      numeric,
      cell: key === "probe_words" ? guarded : text,
    };
  };
  // What all the rows share is said once, which leaves room for their figures.
  const shared = (key) => found.length > 1 && PLACE.test(key) && !varies(found, key);
  const stated = columns.filter((key) => filters.includes(key) || shared(key));
  const shown = columns.filter((key) => !stated.includes(key)).map(column);
  const where = stated.map((key) =>
    `${key} = ${asked[key] ?? found[0][key]}`.replace(/ null$/, " none"),
  );
  return [
    heading(`Table: ${name}`, where.join(", ")),
    controls(
      menu("table", "Table", study.tables, name, (table) => go(address("table", { table }))),
    ),
    h(
      "section.card.raw",
      note(
        `${counted(found.length, "row")}. `,
        filters.length > 0 && [
          h("a", { href: address("table", { table: name }) }, "All rows"),
          " · ",
        ],
        h("a", { href: `explorer/tables/${name}.tsv`, download: true }, `${name}.tsv`),
      ),
      longTable(name, shown, found, 100),
    ),
  ];
}
