"""Light and dark colours, the size of type, and icons in the colour of the text."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from string import Template

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QWidget

from bssworkbench.base.locations import resource_text

PRESENTATION_SCALE = 1.4


@dataclass(frozen=True)
class Theme:
    window: str
    base: str
    button: str
    text: str
    dim: str
    line: str
    accent: str
    tint: str
    good: str
    caution: str
    trouble: str
    trouble_tint: str


THEMES = {
    "light": Theme(
        "#f1f2f5", "#ffffff", "#fafbfc", "#1c2128", "#5b636e", "#d6dae0",
        "#1f66d0", "#e1ecfc", "#17753a", "#b36b00", "#c0281e", "#fdeae8",
    ),
    "dark": Theme(
        "#22262d", "#171a1f", "#30353e", "#e6e9ee", "#9aa3af", "#3a404a",
        "#3b7de0", "#1f3352", "#5cc980", "#f0b040", "#ff8378", "#472523",
    ),
}  # fmt: skip


def theme_of(widget: QWidget) -> Theme:
    return THEMES["dark" if QApplication.palette(widget).window().color().lightness() < 128 else "light"]


def boldness(widget: QWidget) -> float:
    """Lines thicken with the type: 1 normally, more when presenting."""
    return max(1.0, widget.font().pointSizeF() / _plain_font().pointSizeF()) ** 1.5


@lru_cache(maxsize=1)
def _plain_font() -> QFont:
    return QApplication.font()


def apply_theme(name: str, scale: float = 1.0) -> None:
    theme, role = THEMES[name], QPalette.ColorRole
    palette = QPalette(QColor(theme.button), QColor(theme.window))
    roles = {
        theme.base: (role.Base, role.ToolTipBase),
        theme.window: (role.AlternateBase,),
        theme.text: (role.Text, role.WindowText, role.ButtonText, role.ToolTipText),
        theme.dim: (role.PlaceholderText,),
        theme.accent: (role.Highlight, role.Link, role.Accent),
        "white": (role.HighlightedText,),
    }
    for shade, those in roles.items():
        for each in those:
            palette.setColor(each, QColor(shade))
    disabled = QColor(theme.dim).lighter(130 if name == "light" else 70)
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, disabled)
    font = QFont(_plain_font())
    font.setPointSizeF(font.pointSizeF() * scale)
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    app.setStyleSheet("")  # a style sheet would hold on to the old palette and font
    if app.style().name() != "fusion":
        app.setStyle("Fusion")
    app.setPalette(palette)
    app.setFont(font)
    app.setStyleSheet(Template(resource_text("style.qss")).safe_substitute(asdict(theme)))


@lru_cache(maxsize=64)
def icon(name: str, colour: str = "black") -> QIcon:
    drawing = resource_text(f"icons/{name}.svg").replace("currentColor", colour)
    pixmap = QPixmap(96, 96)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(QByteArray(drawing.encode())).render(painter)
    return QIcon(pixmap)
