import json
from xml.etree import ElementTree

import pytest
from support import ROOT

from benchmarks import calls, chart, graphs
from benchmarks.results import Figure


def made_up(*figures, machine="a machine"):
    return {"machine": machine, "figures": [figure._asdict() for figure in figures]}


def drawn(run, tag, kind):
    return ElementTree.fromstring(chart.draw(run)).findall(f"{{*}}{tag}[@class='{kind}']")


RUN = made_up(
    Figure("launch, 3 torch tensors", "ns", 500, 2000),
    Figure("launch, 3 torch tensors", "ns", 1, 9000, against="Triton"),
    Figure("cuCtxGetCurrent", "ns", -3, 100.4),
    Figure("not on the chart", "ms", 5, 50_000),
    machine="<b> & µ",
)


def test_bars_are_in_proportion_to_the_figures_against_upstream():
    ours, theirs = (
        [float(bar.get("width")) for bar in drawn(RUN, "rect", side)[1:]] for side in ("ours", "theirs")
    )
    assert [width / theirs[0] for width in (*ours, *theirs)] == pytest.approx([0.25, 0, 1, 0.05], abs=1e-3)
    assert [text.text for text in drawn(RUN, "text", "value")] == ["500 ns", "2,000 ns", "-3 ns", "100 ns"]


def test_the_machine_is_named_as_text():
    assert [text.text for text in drawn(RUN, "text", "note")] == ["<b> & µ"]


def test_every_row_is_one_that_the_benchmark_times():
    names = {row.name for row in calls.ROWS if row.against == "upstream"} | {row[0] for row in graphs.ROWS}
    assert chart.ROWS.keys() <= names


def test_a_saved_run_draws_the_same_chart(tmp_path):
    (saved := tmp_path / "run.json").write_text(json.dumps(RUN, indent=1), "utf-8-sig", newline="\r\n")
    chart.main([str(saved), str(tmp_path / "run.svg")])
    assert (tmp_path / "run.svg").read_text("utf-8") == chart.draw(RUN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not a saved run"),
        ("[]", "not a saved run"),
        (json.dumps(made_up()), "none of the chart's rows"),
        (json.dumps(made_up(Figure("cuEventRecord", "ns", float("nan"), 1))), "not a finite number"),
    ],
)
def test_a_bad_run_is_refused_and_the_old_chart_stays(tmp_path, capsys, text, message):
    (saved := tmp_path / "run.json").write_text(text)
    (old := tmp_path / "run.svg").write_text("old")
    with pytest.raises(SystemExit):
        chart.main([str(saved), str(old)])
    assert message in capsys.readouterr().err and old.read_text() == "old"


def test_the_committed_chart_is_what_the_committed_figures_draw():
    saved, picture = ROOT / "docs" / "figures.json", ROOT / "docs" / "figures.svg"
    assert picture.read_text("utf-8") == chart.draw(json.loads(saved.read_bytes()))
