"""The manual, read from the bundled pages with their formulas typeset, and searched."""

import re
from collections.abc import Sequence
from functools import cache, partial
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QTextCursor, QTextDocument
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QListWidgetItem, QPushButton, QWidget

from bssworkbench.base.locations import bundled
from bssworkbench.figures.formulas import FORMULA
from bssworkbench.figures.prose import with_maths
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import configured, em
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.theme import theme_of
from bssworkbench.gui.views.page import Formula, Page, typeset

_FIRST = ("window", "glossary", "teaching", "recordings", "live", "mixing", "algorithms", "equations")
_STYLE = """
    h1, h2, h3 {{ margin-top: 16px; margin-bottom: 6px }}
    table {{ border-collapse: collapse; margin: 8px 0 }}
    th, td {{ border: 1px solid {0.line}; padding: 4px 6px; text-align: left }}
    th, pre {{ background: {0.window} }}
    pre {{ white-space: pre-wrap }}
    a {{ color: {0.accent}; text-decoration: none }}
"""


@cache
def pages() -> dict[str, str]:
    """Each page's Markdown by its name, with those for newcomers first."""
    texts = {path.stem: path.read_text("utf-8") for path in sorted(bundled("docs").glob("*.md"))}
    return {name: texts[name] for name in (*_FIRST, *texts) if name in texts}


class Manual(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Manual")
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.contents = configured(QListWidget(), wordWrap=True, spacing=2, accessibleName="Pages")
        self.contents.setFixedWidth(13 * em(self))
        self.back = configured(QPushButton("Back", autoDefault=False), enabled=False)
        self.page = Page("Manual")
        self.page.document().setDocumentMargin(em(self))
        self.name = ""
        self._visited: list[tuple[str, int]] = []  # pages, and how far each was scrolled
        self._typesetter = Worker(self)
        for name, text in pages().items():
            item = QListWidgetItem(re.findall(r"^# (.*)", text, re.M)[0].replace("`", ""), self.contents)
            item.setData(Qt.ItemDataRole.UserRole, name)
        side = column(None, self.search, self.contents, self.back)
        row(side, self.page, parent=self, stretch=[self.page], margins=(8, 8, 8, 8), spacing=8)
        self.resize(62 * em(self), self.screen().availableSize().height() * 9 // 10)
        self.contents.currentItemChanged.connect(self._choose)
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self._find_next)
        self.page.anchorClicked.connect(self._follow)
        self.back.clicked.connect(self._go_back)

    def show_page(self, name: str, anchor: str = "") -> None:
        self.show()
        if self.name:
            self._visited.append((self.name, self.page.verticalScrollBar().value()))
        self._open(name, anchor)

    def stop(self) -> None:
        self.hide()
        self._typesetter.stop()

    def _open(self, name: str, anchor: str = "") -> None:
        """The words appear at once, and the formulas when they are typeset."""
        self.name = name
        self.back.setEnabled(bool(self._visited))
        self.contents.setCurrentRow(list(pages()).index(name))
        self._typesetter.cancel()
        self._render({})
        self.page.verticalScrollBar().setValue(0)
        self.page.scrollToAnchor(anchor)
        if FORMULA.search(pages()[name]):
            opened = (anchor, self.page.verticalScrollBar().value())
            self._typesetter.submit(partial(typeset, pages()[name]), partial(self._typeset, *opened))

    def _typeset(self, anchor: str, scrolled: int, outcome: tuple[str, dict[str, Formula]]) -> None:
        if outcome[0] == pages()[self.name]:
            untouched = scrolled == self.page.verticalScrollBar().value()
            self._render(outcome[1])
            if untouched:
                self.page.scrollToAnchor(anchor)

    def _render(self, formulas: dict[str, Formula]) -> None:
        theme, numbers = theme_of(self), {tex: number for number, tex in enumerate(formulas)}

        def formula(tex: str) -> str:
            if tex not in formulas:
                return escape(tex)
            return self.page.picture(f"formula:{numbers[tex]}", formulas[tex], theme.text)

        def heading(_renderer: Any, tokens: Sequence[Any], index: int, *_: Any) -> str:
            anchor = re.sub(r"[^\w -]", "", tokens[index + 1].content).lower().replace(" ", "-")
            return f'<{tokens[index].tag} id="{anchor}">'

        def image(_renderer: Any, tokens: Sequence[Any], index: int, *_: Any) -> str:
            return self._picture(tokens[index].attrs["src"])

        markdown = with_maths(MarkdownIt("commonmark"))
        markdown.add_render_rule("heading_open", heading)
        markdown.add_render_rule("image", image)
        self.page.document().setDefaultStyleSheet(_STYLE.format(theme))
        self.page.show_html(markdown.render(pages()[self.name], {"formula": formula}))

    def _picture(self, source: str) -> str:
        """Scaled here to fit, since Qt would scale it coarsely."""
        image, ratio = QImage(bundled("docs") / source), self.devicePixelRatio()
        if image.isNull():
            return ""
        width = min(image.width(), self.page.width() - 4 * em(self))
        image = image.scaledToWidth(round(width * ratio), Qt.TransformationMode.SmoothTransformation)
        image.setDevicePixelRatio(ratio)
        self.page.document().addResource(QTextDocument.ResourceType.ImageResource, QUrl(source), image)
        return f'<img src="{source}">'

    def _choose(self, item: QListWidgetItem | None) -> None:
        if item and (name := item.data(Qt.ItemDataRole.UserRole)) != self.name and self.name:
            self.show_page(name)
            self._find_next()

    def _follow(self, link: QUrl) -> None:
        if link.scheme():
            QDesktopServices.openUrl(link)
        elif (name := link.path().removesuffix(".md") or self.name) in pages():
            self.show_page(name, link.fragment())

    def _go_back(self) -> None:
        name, scrolled = self._visited.pop()
        self._open(name)
        self.page.verticalScrollBar().setValue(scrolled)

    def _filter(self, words: str) -> None:
        """List only the pages that have these words, and show their first place."""
        having = [name for name, text in pages().items() if words.lower() in text.lower()]
        for index, name in enumerate(pages()):
            self.contents.item(index).setHidden(name not in having)
        if having and self.name not in having:
            self._open(having[0])
        self.page.moveCursor(QTextCursor.MoveOperation.Start)
        self._find_next()

    def _find_next(self) -> None:
        if (words := self.search.text()) and not self.page.find(words):
            self.page.moveCursor(QTextCursor.MoveOperation.Start)
            self.page.find(words)
