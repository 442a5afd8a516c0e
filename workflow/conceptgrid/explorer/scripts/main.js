// Shows the view that the address names.

import { address, currentAddress } from "#address.js";
import { AXES } from "#cells.js";
import { clearCharts, drawCharts } from "#charts.js";
import { load, Problem } from "#data.js";
import { fill, h } from "#dom.js";
import { startNames } from "#names.js";
import { heading } from "#parts.js";
import { conceptView } from "#views/concept.js";
import { conceptsView } from "#views/concepts.js";
import { namesView } from "#views/names.js";
import { overviewView } from "#views/overview.js";
import { probesView } from "#views/probes.js";
import { relianceView } from "#views/reliance.js";
import { tableView } from "#views/table.js";
import { wordView } from "#views/word.js";

// A view is offered when the study's list that it `needs` is not empty.
const VIEWS = [
  { view: "overview", tab: "Overview", build: overviewView, needs: "tables" },
  { view: "concepts", tab: "Concepts", build: conceptsView, needs: "cells", keeps: AXES },
  { view: "concept", under: "concepts", build: conceptView, needs: "cells", keeps: AXES },
  { view: "word", tab: "Word", build: wordView, needs: "cells", keeps: AXES },
  { view: "probes", tab: "Probes", build: probesView, needs: "probes" },
  { view: "reliance", tab: "Reliance", build: relianceView, needs: "probes" },
  { view: "names", tab: "Names", build: namesView, needs: "cells" },
  { view: "table", tab: "Tables", build: tableView, needs: "tables" },
];

const main = document.querySelector("main");
const scrolls = new Map();
let shown = { turn: 0 };

async function show() {
  // Entries of the history are numbered, so that going back returns to the same spot.
  scrolls.set(shown.entry, scrollY);
  if (!history.state) history.replaceState({ entry: Math.random() }, "");
  const { view, asked } = currentAddress();
  const now = { turn: shown.turn + 1, entry: history.state.entry, view };
  const focused = view === shown.view && document.activeElement.id;
  shown = now;
  main.setAttribute("aria-busy", "true");

  const content = await contentOf(view, asked);
  if (shown !== now) return;
  clearCharts();
  fill(main, content);
  document.title = `${main.querySelector("h1").textContent} – conceptgrid`;
  const control = focused && document.getElementById(focused);
  if (now.turn > 1) (control || main.querySelector("h1")).focus({ preventScroll: true });
  scrollTo(0, scrolls.get(now.entry) ?? (control ? scrollY : 0));
  await drawCharts();
  if (shown === now) main.setAttribute("aria-busy", "false");
}

async function contentOf(view, asked) {
  try {
    const study = await load("study", (value) => {
      startNames(value.names);
      return value;
    });
    const offered = VIEWS.filter((each) => study[each.needs].length);
    const chosen = offered.find((each) => each.view === view);
    showTabs(offered, chosen, asked);
    if (!chosen) throw new Problem("This study has no such view.");
    return await chosen.build(study, asked);
  } catch (error) {
    if (!(error instanceof Problem)) reportError(error);
    return [heading("Nothing to show"), h("p", { role: "alert" }, error.message)];
  }
}

function showTabs(offered, chosen, asked) {
  const tab = ({ view, tab, keeps = [] }) => {
    const kept = chosen?.keeps ? keeps.map((axis) => [axis, asked[axis]]) : [];
    const current = view === (chosen?.under ?? chosen?.view) && "page";
    return h("a", { href: address(view, Object.fromEntries(kept)), "aria-current": current }, tab);
  };
  fill(document.querySelector("nav"), offered.filter((each) => each.tab).map(tab));
}

Bokeh.set_log_level("warn");
history.scrollRestoration = "manual";
addEventListener("hashchange", show);
show();
