from html.parser import HTMLParser

import pytest

from bssworkbench.figures.prose import as_markdown, formulas_in, prose_html


class Read(HTMLParser):
    """The tags and the words that a browser would find."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_markdown_and_maths_are_typeset():
    read = Read(
        prose_html("**Why** is $y_1 = w_1^T x$?\n\n- a\n\n$$\nW A = I\n$$\n[More](https://example.org)")
    )
    assert read.tags == ["p", "strong", "svg", "path", "ul", "li", "p", "svg", "path", "p", "a"]
    assert formulas_in("$a*b*c$, `$code$`, from $5 to $10\n\n$$ W\nA $$") == ["$a*b*c$", "$W A$"]


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '<img src="x" onerror="alert(1)">',
        "[a](javascript:alert(1))",
        "[a](file:///etc/passwd)",
        "![a](file:///etc/passwd)",
        r"$\nonsense <b>$",
        "$" + "{" * 400 + "x" + "}" * 400 + "$",
        "from $5 to $10",
    ],
)
def test_what_is_not_markdown_stays_text(text):
    read = Read(prose_html(text))
    assert (read.tags, read.text) == (["p"], text)


def test_a_picture_is_not_fetched():
    assert prose_html("![a <cat>](https://example.org/cat.png)") == "<p>a &lt;cat&gt;</p>"


@pytest.mark.parametrize(
    "text",
    [
        "y**3 and x**2, w_1_ or $a$",
        "1. one\n- two\n# three\n===",
        "    a\\*b &amp; `c` [d](https://e) <f>\n> ~~g~~",
    ],
)
def test_plain_text_reads_as_typed_and_still_does_as_markdown(text):
    for html in (prose_html(text, markdown=False), prose_html(as_markdown(text))):
        assert (Read(html).tags, Read(html).text) == (["p"], text.strip())
