"""A figure's legend shows what is drawn, and its marks say what they stand for."""

import pandas as pd
import pytest
from matplotlib.colors import to_hex

from conceptgrid.concepts.reports.alignment_figure import draw_alignment
from conceptgrid.concepts.verdicts import ABOVE, NOT_ABOVE, TOO_FEW
from conceptgrid.interventions.concept_edits.figure import draw_edits
from conceptgrid.probes.monitors.reporting.figure import draw_monitors
from conceptgrid.store.figures import figure, legible
from conceptgrid.study.depths_figure import draw_depths

CELL = {"model": "deep", "variant": "base", "task": "pos", "labels": "upos", "unit": "word"}
CELL |= {"pooling": "mean", "site": "residual", "algorithm": "kmeans", "clusters": 9, "seed": 0}
ALIGNED = {"matching": "token", "theta": 0.95, "shuffled_alignment": 0.01}


def look(line):
    colours = (to_hex(line.get_color()), to_hex(line.get_markerfacecolor()))
    return (*colours, line.get_linestyle(), line.get_marker())


def keys(legend):
    pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
    return {text.get_text(): look(handle) for text, handle in pairs}


def heights_by_key(axes, legend):
    """The heights of the lines that look exactly as each entry of the legend does."""
    return {
        name: [y for line in axes.lines if look(line) == own for y in line.get_ydata()]
        for name, own in keys(legend).items()
    }


def grid(key, lines):
    return pd.DataFrame(
        CELL | ALIGNED | {key: value, "variant": variant, "layer": layer, "alignment": height}
        for (value, variant), height in lines.items()
        for layer in (1, 2)
    )


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        ({("a", "base"): 0.2, ("b", "base"): 0.4}, ["a", "b"]),
        (
            {("a", "base"): 0.2, ("a", "tuned"): 0.3, ("b", "base"): 0.4},
            ["a, base", "a, tuned", "b, base"],
        ),
    ],
)
def test_each_line_of_models_or_methods_has_its_own_key(tmp_path, saved, lines, names):
    expected = [[height] * 2 for height in lines.values()]
    draw_alignment(grid("algorithm", lines), tmp_path / "f.png")
    found = heights_by_key(saved[-1].axes[0], saved[-1].legends[0])
    assert list(found) == [*names, "chance"] and list(found.values())[:-1] == expected

    draw_depths({"alignment": grid("model", lines)}, {"a": 4, "b": 2}, tmp_path / "f.png")
    (axes,) = saved[-1].axes
    found = heights_by_key(axes, saved[-1].legends[0])
    assert list(found)[-2:] == [f"{names[-1]} (2 layers)", "chance"]
    assert list(found.values())[:-1] == expected
    assert list(axes.lines[0].get_xdata()) == [0.25, 0.5]


def test_models_stand_beside_the_baseline_of_their_own_labels(tmp_path, saved):
    scored = CELL | {"layer": 1, "accuracy_low": 0.1, "accuracy_high": 0.9, "baseline": None}
    rows = [scored | {"model": model, "accuracy": 0.5} for model in "ab"]
    for labels, baseline, accuracy in [
        ("upos", "word-identity", 0.75),
        ("xpos", "word-identity", 0.25),
        ("upos", "random", 0.125),
    ]:
        rows.append(scored | {"labels": labels, "baseline": baseline, "accuracy": accuracy})
    draw_depths({"scoreboard": pd.DataFrame(rows)}, {"a": 4, "b": 2}, tmp_path / "f.png")
    assert heights_by_key(saved[-1].axes[0], saved[-1].legends[0])["spelling alone"] == [0.75] * 2


@pytest.mark.parametrize("labels", ["upos", None])
def test_edited_concepts_are_named_and_ranked_by_their_lead(tmp_path, saved, labels):
    cell = CELL | {"layer": 1, "labels": labels}
    edits = {3: (2.0, 1.9, NOT_ABOVE), 5: (1.0, 0.1, ABOVE), 7: (9.0, 0.0, TOO_FEW)}
    table = pd.DataFrame(
        cell
        | {"kind": "ablate", "strength": None, "measure": "loss", "concept": concept}
        | {"effect": effect, "effect_low": effect - 0.5, "effect_high": effect + 0.5}
        | {"control": control, "verdict": verdict, "budget": None}
        | {"best_tag": labels and "NOUN", "purity": labels and 0.949}
        for concept, (effect, control, verdict) in edits.items()
    )
    named = {3: "$cat$", 5: "dog", 7: "rare"}
    names = pd.DataFrame(
        cell | {"concept": n, "name": name, "named_by": "user"} for n, name in named.items()
    )
    draw_edits(table, names, tmp_path / "f.png")
    (axes,) = saved[-1].axes
    assert [text.get_text() for text in axes.get_yticklabels()] == ["#5 dog", "#3 $cat$"]
    found = heights_by_key(axes, saved[-1].legends[0])
    assert found == {ABOVE: [0], NOT_ABOVE: [1], "mean of the controls": [0, 1]}
    tags = [text.get_text() for side in axes.child_axes for text in side.get_yticklabels()]
    assert tags == (["NOUN 94%"] * 2 if labels else [])

    draw_edits(table[2:], names, tmp_path / "f.png")
    assert saved[-1].get_suptitle() == "No effect rests on enough held-out text."


def test_a_monitors_mark_has_its_key_and_its_interval_also_at_each_length(tmp_path, saved):
    own = {"model": "m", "task": "t", "positive": "cat", "split": "test", "false_alarms": 0.05}
    own |= {"false_alarm_rate": 0.1, "median_tokens": 3.0, "seed": 0, "calibrated_on": "t"}
    own |= {"false_alarm_rate_low": 0.06, "false_alarm_rate_high": 0.17}
    own |= {"recall_low": 0.4, "recall_high": 0.6}
    watchers = [*((n, None) for n in range(1, 31)), (20, "running_mean"), (None, "tfidf")]
    table = pd.DataFrame(
        own
        | {"layer": layer, "baseline": baseline, "best": layer == 20 and not baseline}
        | {"joined": tokens > 10, "tokens": tokens}
        | {"recall": 0.1 if baseline else layer / 4 / tokens}
        for layer, baseline in watchers
        for tokens in (10, 20, 100)
    ).astype({"layer": "Int64"})
    plain = table[~table["joined"]]
    draw_monitors(table, plain, tmp_path / "f.png")
    recall, _, alarms, hidden = saved[-1].axes
    named = keys(hidden.get_legend())
    layers = ["layer 1", "layer 10", "layer 20 (saved)", "layer 21", "layer 30"]
    assert list(named) == [*layers, "running mean", "TF-IDF", "rate asked for"]
    colour, _, _, marker = named["layer 20 (saved)"]
    (mark,) = (line for line in recall.lines if look(line) == (colour, colour, "None", marker))
    assert mark.get_xydata().tolist() == [[0.1, 0.5]]
    across, up = (x for x in recall.collections if to_hex(x.get_color()[0]) == colour)
    assert across.get_segments()[0][:, 0].tolist() == [0.06, 0.17]
    assert up.get_segments()[0][:, 1].tolist() == [0.4, 0.6]
    heights = heights_by_key(hidden, hidden.get_legend())
    assert heights["layer 20 (saved)"] == [0.5, 0.25, 0.05]
    assert heights["running mean"] == [0.1] * 3
    assert heights_by_key(alarms, hidden.get_legend())["rate asked for"] == [0.05, 0.05]
    draw_monitors(plain, plain, tmp_path / "f.png")
    assert len(saved[-1].axes) == 2


@pytest.mark.filterwarnings("error")
def test_a_long_label_gets_room_and_a_figure_of_text_alone_needs_none(tmp_path):
    with figure(tmp_path / "axes.png", 4, 2) as drawn:
        axes = drawn.add_subplot(yticks=[0.5], yticklabels=["a label that needs a wide margin"])
    assert axes.get_yticklabels()[0].get_window_extent().x0 > 0
    with figure(tmp_path / "text.png", 4, 1) as drawn:
        drawn.suptitle("Nothing to draw.")
    assert b"/FontFile2" in (tmp_path / "text.pdf").read_bytes()


def test_a_right_to_left_name_is_drawn_as_outlines_so_that_its_spaces_stay(tmp_path):
    with figure(tmp_path / "f.png", 4, 1) as drawn:
        drawn.suptitle(legible("שלום · עולם (NOUN)", 40))
    assert b"/FontFile2" not in (tmp_path / "f.pdf").read_bytes()
