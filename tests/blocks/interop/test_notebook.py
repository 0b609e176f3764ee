from base64 import b64decode

import polars as pl

from tests.blocks.models.synthetic_data import build_customer_table
from thinkgraph import blocks
from thinkgraph.blocks import Table


def test_a_table_shows_its_first_and_last_rows_as_text():
    names = ["<script>alert(1)</script>", *map(str, range(1000)), "last"]
    html = Table(pl.DataFrame({"<b>": names}))._repr_html_()
    assert "1,002 rows" in html
    assert "&lt;script&gt;" in html
    assert "<td>last</td>" in html
    assert not any(text in html for text in ("<script>", "<b>", "<td>500</td>"))


def test_scores_show_their_metrics_and_notes():
    scores = blocks.cross_validate(build_customer_table(), blocks.naive_bayes(), "left", folds=2)
    html = scores._repr_html_()
    assert f"<td>{round(scores.metrics['auc'], 4)}</td>" in html
    assert html.count("<li>") == len(scores.notes) > 0


def test_a_chart_is_an_inline_image():
    html = blocks.histogram(build_customer_table(), "age")._repr_html_()
    assert b">age</text>" in b64decode(html.split("base64,")[1].split('"')[0])


def test_several_outputs_show_under_their_names_with_each_note_once():
    sides = blocks.split(build_customer_table(), validation="random")
    html = sides._repr_html_()
    assert "<code>test</code> <strong>60 rows" in html
    assert (html.count("<table"), html.count("<li>")) == (2, len(sides.train.notes))
