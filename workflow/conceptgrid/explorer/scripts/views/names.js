import { fill, h, isolated } from "#dom.js";
import { allNames, isDraft, isRefused, nameLink, namesFile, setName } from "#names.js";
import { card, download, heading, note } from "#parts.js";
import { quoted } from "#quoting.js";
import { longTable } from "#tables.js";

const FILE = "concept-names.json";

export function namesView(study) {
  const list = h("section.card");
  const unused = new Set(study.unusedNames);
  const state = ({ key, gone }) => {
    if (isRefused(key))
      return `${gone ? "removed" : "only"} in this tab: the browser will not store it`;
    if (gone) return "removed";
    if (isDraft(key)) return "only in this browser";
    return unused.has(key) ? "unused: no concept has these members now" : "in use";
  };
  const name = (row) => {
    if (row.gone) return h("s", isolated(row.entry.name));
    return unused.has(row.key) ? isolated(row.entry.name) : nameLink(row);
  };
  // A removed name keeps its row, so that no other comes under the pointer.
  const button = ({ key, entry, gone }) => {
    const id = `remove-${key}`;
    const onclick = (event) => {
      if (event.detail < 2) setName(key, gone ? entry : { name: "" });
      update();
      document.getElementById(id).focus();
    };
    return h("button.remove", { id, type: "button", onclick }, gone ? "Undo" : "Remove");
  };
  const columns = [
    { title: "", cell: button },
    { key: "name", title: "Name", value: (row) => row.entry.name, cell: name },
    { key: "state", title: "State", value: state },
    { key: "words", title: "Words", value: (row) => row.entry.words && quoted(row.entry.words) },
    { key: "place", title: "Named in", value: (row) => row.entry.place },
  ];

  function update() {
    const rows = allNames().sort((a, b) => a.key.localeCompare(b.key));
    fill(
      list,
      rows.length
        ? longTable("Names", columns, rows, { order: "name" })
        : note("Open a concept to give it a name."),
      rows.some((row) => isDraft(row.key)) &&
        note("The workflow has not seen all of your changes yet."),
    );
  }
  update();

  const onclick = () => download(FILE, `${JSON.stringify(namesFile(), null, 2)}\n`);
  return [
    heading("Your names for concepts"),
    list,
    card(
      "Use them in the workflow",
      h("p", h("button.primary", { id: "save", type: "button", onclick }, `Save ${FILE}`)),
      h(
        "p",
        "Put the file in the folder where you run conceptgrid, add this to the config, and run again.",
      ),
      h("pre", `report:\n  names: ${FILE}`),
      note("A name belongs to a concept's exact members, so it never moves to another concept."),
    ),
  ];
}
