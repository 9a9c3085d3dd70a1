"""A text box for Python, with line numbers, colours, indenting and a mark on the line of an error."""

import keyword
import re

from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontDatabase,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSyntaxHighlighter,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QApplication, QFrame, QPlainTextEdit, QTextEdit, QWidget

from bssworkbench.gui.editors.controls import ENTER
from bssworkbench.gui.theme import THEMES, theme_of

_INDENT = " " * 4
_TRIPLE_QUOTES = ("", '"""', "'''")  # a line's state is the index of the one that is open at its end
# Each group is named after its colour in the theme.
_TOKENS = re.compile(
    r"""(?P<dim>#.*)|(?P<good>(?:\b[rfb])?(?:(?P<triple>"{3}|'{3}).*?(?:(?P<closed>(?P=triple))|$)"""
    r"""|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?))"""
    rf"|(?P<accent>^\s*@[\w.]+|\b(?:{'|'.join(keyword.kwlist)})\b)|(?P<caution>\b\d[\d_.]*(?:e-?\d+)?j?)"
)


class _Colours(QSyntaxHighlighter):
    def __init__(self, editor: QPlainTextEdit) -> None:
        super().__init__(editor.document())
        self._editor = editor

    def highlightBlock(self, text: str) -> None:
        theme, opened = theme_of(self._editor), _TRIPLE_QUOTES[max(self.previousBlockState(), 0)]
        state = 0
        for token in _TOKENS.finditer(opened + text):
            start = max(token.start() - len(opened), 0)
            shade = QColor(getattr(theme, token.lastgroup or "text"))
            if token.lastgroup == "accent" and theme is THEMES["dark"]:
                shade = shade.lighter(135)
            self.setFormat(start, token.end() - len(opened) - start, shade)
            state = _TRIPLE_QUOTES.index(token["triple"]) if token["triple"] and not token["closed"] else 0
        self.setCurrentBlockState(state)


class _LineNumbers(QWidget):
    def __init__(self, editor: "CodeEditor") -> None:
        super().__init__(editor)
        self._editor = editor

    def paintEvent(self, event: QPaintEvent) -> None:
        editor, theme = self._editor, theme_of(self)
        block = editor.firstVisibleBlock()
        with QPainter(self) as painter:
            painter.setFont(editor.font())
            while block.isValid():
                top = round(editor.blockBoundingGeometry(block).translated(editor.contentOffset()).top())
                if top > self.height():
                    break
                number = block.blockNumber() + 1
                painter.setPen(QColor(theme.trouble if number == editor.error_line else theme.dim))
                area = QRect(0, top, self.width() - 5, editor.fontMetrics().height())
                painter.drawText(area, Qt.AlignmentFlag.AlignRight, str(number))
                block = block.next()


class CodeEditor(QPlainTextEdit):
    """Long lines wrap, so that no code is out of sight."""

    run_requested = Signal()
    save_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Python code")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAcceptDrops(False)  # a dropped file is the window's to open
        self.error_line: int | None = None
        self._numbers, self._colours = _LineNumbers(self), _Colours(self)
        self.updateRequest.connect(lambda *_: self._numbers.update())
        self.blockCountChanged.connect(self._fit_numbers)
        self.restyle()

    def restyle(self) -> None:
        """Follow the theme and the size of the window's type."""
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setFamilies(["Consolas", "Menlo", "DejaVu Sans Mono", font.family()])
        font.setPointSizeF(QApplication.font().pointSizeF())
        self.setFont(font)
        self.setTabStopDistance(self.fontMetrics().horizontalAdvance(_INDENT))
        self._fit_numbers()
        self._colours.rehighlight()
        self._draw_error()

    def _fit_numbers(self) -> None:
        width = self.fontMetrics().horizontalAdvance(str(max(self.blockCount(), 10))) + 9
        self.setViewportMargins(width, 0, 0, 0)
        self._numbers.setGeometry(0, 0, width, self.height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_numbers()

    def replace_text(self, text: str) -> None:
        """As one step that Undo reverses. The view stays where it was."""
        scrolled, cursor = self.verticalScrollBar().value(), self.textCursor()
        position = cursor.position()
        cursor.select(QTextCursor.SelectionType.Document)
        cursor.insertText(text)
        cursor.setPosition(min(position, cursor.position()))
        self.setTextCursor(cursor)
        self.verticalScrollBar().setValue(scrolled)

    def go_to(self, line: int) -> None:
        cursor = QTextCursor(self.document().findBlockByNumber(min(line, self.blockCount()) - 1))
        cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock)
        self.setTextCursor(cursor)

    def mark_error(self, line: int | None) -> None:
        self.error_line = line and min(line, self.blockCount())
        if line:
            self.go_to(line)
        self._draw_error()

    def _draw_error(self) -> None:
        marks = []
        if self.error_line:
            mark = QTextEdit.ExtraSelection()
            mark.cursor = QTextCursor(self.document().findBlockByNumber(self.error_line - 1))
            mark.cursor.movePosition(QTextCursor.MoveOperation.NextBlock, QTextCursor.MoveMode.KeepAnchor)
            mark.format.setBackground(QColor(theme_of(self).trouble_tint))
            mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
            marks.append(mark)
        self.setExtraSelections(marks)
        self._numbers.update()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            if self.isReadOnly() and not event.matches(QKeySequence.StandardKey.Copy):
                return False
            if event.matches(QKeySequence.StandardKey.Save):
                event.accept()
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        cursor, key = self.textCursor(), event.key()
        before = cursor.block().text()[: cursor.positionInBlock()]
        if self.isReadOnly():
            super().keyPressEvent(event)
        elif event.matches(QKeySequence.StandardKey.Save):
            self.save_requested.emit()
        elif key in ENTER and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.run_requested.emit()
        elif key in ENTER:
            indent = before[: len(before) - len(before.lstrip())]
            self.insertPlainText("\n" + indent + _INDENT * before.partition("#")[0].rstrip().endswith(":"))
        elif key == Qt.Key.Key_Backtab or (key == Qt.Key.Key_Tab and cursor.hasSelection()):
            self._shift_lines(right=key == Qt.Key.Key_Tab)
        elif key == Qt.Key.Key_Tab:
            self.insertPlainText(_INDENT[len(before) % len(_INDENT) :])
        elif (
            key == Qt.Key.Key_Backspace
            and before.endswith(_INDENT)
            and before.isspace()
            and not cursor.hasSelection()
        ):
            self._shift_lines(right=False)
        else:
            super().keyPressEvent(event)

    def _shift_lines(self, right: bool) -> None:
        """Indent or unindent the selected lines."""
        cursor, document = self.textCursor(), self.document()
        first = document.findBlock(cursor.selectionStart()).blockNumber()
        last = document.findBlock(cursor.selectionEnd() - cursor.hasSelection()).blockNumber()
        cursor.beginEditBlock()
        for block in map(document.findBlockByNumber, range(first, last + 1)):
            start, head = QTextCursor(block), block.text()[: len(_INDENT)]
            n_removed = 0 if right else len(head) - len(head.lstrip())
            start.setPosition(block.position() + n_removed, QTextCursor.MoveMode.KeepAnchor)
            start.insertText(_INDENT * right)
        cursor.endEditBlock()
