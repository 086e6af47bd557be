"""The graph viewer, rendered in a browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from textweave import TextweaveError, build_graph, save_graph_page, save_report, write_table

MARKUP = "</script><img/src=x/onerror=alert(1)><!--"
LIST_LAYOUT_ERRORS = """async () => {
  await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  const boxes = [...document.querySelectorAll(".view :is(.node, h4, .hint)")]
    .filter((element) => element.offsetParent)
    .map((element) => [element.textContent, element.getBoundingClientRect()]);
  const intersect = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom - 0.5 && b.top < a.bottom - 0.5;
  return boxes.flatMap(([text, box], index) => (
    box.left < 0 || box.right > innerWidth || boxes.slice(0, index).some(([, other]) => intersect(box, other))
      ? [text] : []
  ));
}"""  # noqa: E501


@pytest.fixture
def html_path(tmp_path):
    return tmp_path / "graph.html"


def read_subgraph(path):
    return json.loads(re.search('id="graph-data">(.*?)</script>', path.read_text("utf-8"))[1])


def open_route(page, path, route):
    page.goto("about:blank")
    page.goto(f"{path.as_uri()}#{route}")


def test_search_and_navigation_work_offline(run_cli, demo_directory, page, html_path):
    run_cli("graph", demo_directory / "train.csv", "-o", html_path)
    urls, heading = [], page.locator("h3")
    page.on("request", lambda request: urls.append(request.url))
    page.goto(html_path.as_uri())
    expect(page.locator(".star path")).to_have_count(4 * 8)
    page.click(".center[title=logging]")
    expect(heading).to_have_text("Class: logging")
    page.click(".right .node[title=logger]")
    expect(heading).to_have_text("Word: logger")
    page.go_back()
    expect(heading).to_have_text("Class: logging")
    page.keyboard.press("/")
    page.keyboard.type("LOGG")
    page.keyboard.press("ArrowDown")
    second_result = page.locator("[role=option] .name").nth(1).inner_text()
    page.keyboard.press("Enter")
    expect(heading).to_have_text(f"Word: {second_result}")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(heading).to_have_text("Class: logging")
    page.fill("input", "row")
    page.locator("[role=option].document").first.click()
    expect(page.locator("h4").last).to_have_text("Words: edge weights")
    page.fill("input", "no such text")
    expect(page.locator("#graph-results")).to_contain_text("No match")
    assert [url for url in urls if not url.startswith("data:")] == [html_path.as_uri()]


@pytest.mark.parametrize("width", [340, 800, 1280])
def test_user_text_is_escaped_and_labels_do_not_overlap(page, html_path, width):
    words = [MARKUP, "物流很快", "مرحبا", "שלום", "long" * 50, *(f"word{i}" for i in range(40))]
    texts = [" ".join(words[(row * step) % 45] for step in range(1, 7)) for row in range(300)]
    labels = [[MARKUP, f"{words[row % 5]} {row % 150}"][row % 2 :] for row in range(300)]
    graph = build_graph(texts, tokenizer="whitespace")
    save_graph_page(graph, html_path, texts, labels, title=MARKUP)
    page.set_viewport_size({"width": width, "height": 800})
    for route in ("classes", "class-0", "word-0", "documents", "document-0"):
        open_route(page, html_path, route)
        assert page.evaluate(LIST_LAYOUT_ERRORS) == []
        assert MARKUP in page.text_content(".view")
        assert page.locator("img").count() == 0
        if route == "classes":
            assert page.locator(".star").count() == 151


def test_saved_graph_is_deterministic_and_shows_hubs(corpus, page, html_path, tmp_path):
    for path in (html_path, tmp_path / "copy.html"):
        build_graph(corpus.texts).save(path)
    assert html_path.read_bytes() == (tmp_path / "copy.html").read_bytes()
    page.goto(html_path.as_uri())
    expect(page.locator(".star .center.word")).to_have_count(12)


@pytest.mark.parametrize("texts", [[], [""], ["1 2", "3"], ["one"], ["a b", "a b"]])
def test_degenerate_graphs_render(classifier, page, html_path, texts):
    graph = build_graph(texts)
    for arguments in ({}, {"labels": ["x"] * len(texts)}, {"model": classifier}):
        save_graph_page(graph, html_path, texts, **arguments)
        open_route(page, html_path, "document-0")
        expect(page.locator("h3")).to_contain_text("row 1" if texts else "Prominent words")


def test_command_reads_unlabeled_and_partly_labeled_files(run_cli, corpus, html_path, tmp_path):
    path = tmp_path / "texts.csv"
    write_table(path, {"text": corpus.texts})
    assert "No labels were read" in run_cli("graph", path, "-o", html_path, "--row", 320).err
    subgraph = read_subgraph(html_path)
    assert subgraph["classes"] == []
    assert subgraph["documents"][0]["text"] == corpus.texts[319]
    write_table(path, {"text": corpus.texts, "label": [None] * 300 + corpus.labels[300:]})
    run_cli("graph", path, "-o", html_path)
    classes = read_subgraph(html_path)["classes"]
    assert [(node["name"], node["count"]) for node in classes] == [(corpus.labels[-1], 20)]


@pytest.mark.parametrize(
    ("arguments", "output_name", "message"),
    [
        (["--row", 121], "graph.html", "from 1 to 120; got 121"),
        (["--label", "topic"], "graph.html", "no column 'topic'"),
        (["--row", 1], "graph.graphml", "require a .html output"),
    ],
)
def test_command_rejects_invalid_flags(
    run_cli, demo_directory, tmp_path, arguments, output_name, message
):
    data, output = demo_directory / "test.csv", tmp_path / output_name
    assert message in run_cli("graph", data, "-o", output, *arguments, status=1).err
    assert not output.exists()


def test_texts_must_match_the_graph(html_path):
    with pytest.raises(TextweaveError, match="1 texts, but graph has 2"):
        save_graph_page(build_graph(["a", "b"]), html_path, ["a"])


def test_linear_model_shows_contributions(run_cli, demo_directory, classifier, corpus, html_path):
    data, model = demo_directory / "test.csv", demo_directory / "model"
    run_cli("graph", data, "-o", html_path, "--model", model, "--row", 7)
    words, labels, _ = read_subgraph(html_path)["documents"][0]["groups"]
    explanation = classifier.explain(corpus.test_texts[6])
    assert words["heading"] == "Words: contributions"
    assert words["edges"][0]["name"] == explanation.words[0].word
    assert words["edges"][0]["caption"] == f"{explanation.words[0].share:+.3f}"
    assert labels["edges"][0]["caption"] == f"{explanation.confidence:.1%}"


@pytest.mark.parametrize(
    ("name", "expected_texts"),
    [
        ("hgcnla", ["Words (type attention", "prototype: ", "A new text has no label edge"]),
        ("hgat", ["Words (type attention", "self-loop", "Labels: scores"]),
        ("textgcn", ["Words: edge weights", "Labels: scores"]),
    ],
)
def test_document_view_names_what_it_shows(
    create_classifier, corpus, page, html_path, name, expected_texts
):
    model = create_classifier(name, epochs=5).fit(corpus.texts, corpus.labels)
    texts = [*corpus.test_texts[:20], ""]
    save_graph_page(build_graph(texts), html_path, texts, model=model)
    open_route(page, html_path, "document-0")
    text = page.inner_text(".view")
    assert [expected for expected in expected_texts if expected not in text] == []
    assert page.evaluate(LIST_LAYOUT_ERRORS) == []


@pytest.mark.parametrize("name", ["weave", "hgcnla"])
def test_report_viewer_spells_no_rare_word_outside_an_excerpt(
    create_classifier, corpus, html_path, name
):
    padding = " the" * 100
    texts = [f"{text}{padding} secret{'x' * (i % 60)}" for i, text in enumerate(corpus.test_texts)]
    training_texts = [f"{text} trainingonly" for text in corpus.texts[:80]] + corpus.texts[80:]
    model = create_classifier(name).fit(training_texts + texts, corpus.labels + corpus.test_labels)
    save_report(model, texts * 3, corpus.test_labels * 3, html_path)
    subgraph = json.dumps(read_subgraph(html_path))
    assert "(rare word)" in subgraph
    assert "secret" not in subgraph
    assert "trainingonly" not in subgraph
