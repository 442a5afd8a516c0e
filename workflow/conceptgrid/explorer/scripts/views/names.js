import { fill, h, isolated } from "#dom.js";
import { draftCount, isDraft, namesFile, setName } from "#names.js";
import { card, heading, longTable, note } from "#parts.js";

const FILE = "concept-names.json";

export function namesView(study) {
  const list = h("div");
  const save = h(
    "button.primary",
    { id: "save", type: "button", onclick: saveNames },
    `Save ${FILE}`,
  );
  const unused = new Set(study.unusedNames);

  function update() {
    const rows = Object.entries(namesFile().names).map(([key, entry]) => ({ ...entry, key }));
    const remove = (row) => () => {
      setName(row.key, { name: "" });
      update();
      save.focus();
    };
    const state = ({ key }) => {
      if (isDraft(key)) return "only in this browser";
      return unused.has(key) ? "unused: no concept has these members now" : "in use";
    };
    const name = (row) => {
      const linked = !unused.has(row.key) && `${row.address}`.startsWith("#/concept?");
      const href = `${row.address}&key=${encodeURIComponent(row.key)}`;
      return linked ? h("a", { href }, isolated(row.name)) : isolated(row.name);
    };
    const columns = [
      { title: "Name", cell: name },
      { title: "Words", cell: (row) => isolated(`${row.words ?? ""}`), minor: true },
      { title: "Named in", cell: (row) => `${row.place ?? ""}`, minor: true },
      { title: "State", cell: state },
      { title: "", cell: (row) => h("button", { type: "button", onclick: remove(row) }, "Remove") },
    ];
    fill(
      list,
      rows.length ? longTable("Names", columns, rows) : note("Open a concept to give it a name."),
      draftCount() > 0 && note("The workflow has not seen all of your changes yet."),
    );
  }
  update();

  return [
    heading("Your names for concepts"),
    h("section.card", list),
    card(
      "Use them in the workflow",
      h("p", save),
      h(
        "p",
        "Put the file in the folder where you run conceptgrid, add this to the config, and run again.",
      ),
      h("pre", `report:\n  names: ${FILE}`),
      note("A name belongs to a concept's exact members, so it never moves to another concept."),
    ),
  ];
}

function saveNames() {
  const file = new Blob([`${JSON.stringify(namesFile(), null, 2)}\n`], {
    type: "application/json",
  });
  h("a", { href: URL.createObjectURL(file), download: FILE }).click();
}
