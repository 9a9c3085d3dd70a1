"""Sources, mixtures and outputs as pictures, in place of the waveforms."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter

from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.pictures import mixture_weights
from bssworkbench.figures.pictures import PictureGroup, input_groups, output_group
from bssworkbench.gui.editors.controls import Canvas, draw_badge, em, ink
from bssworkbench.gui.model.presenter import Presenter

_GAP = 8
_SHARE_OF_WINDOW = 0.52  # of its height: pictures need more room than waveforms
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class PicturesView(Canvas):
    """Each group is a column or, where that makes the pictures larger, two columns."""

    def __init__(self, presenter: Presenter) -> None:
        super().__init__("Pictures", "Each picture is stretched from black to white.")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._presenter = presenter
        self._inputs: list[PictureGroup] = []
        self._outputs: list[PictureGroup] = []

    @property
    def groups(self) -> list[PictureGroup]:
        return self._inputs + self._outputs if self._inputs else []

    def forget(self) -> None:
        self._inputs, self._outputs = [], []

    def refresh(self, snapshot: Snapshot) -> None:
        run, want = snapshot.run, self._presenter.want
        self.setMinimumHeight(round(_SHARE_OF_WINDOW * self.window().height()))
        mixed = (run.scene, mixture_weights(run).tobytes())
        want("inputs", mixed, partial(input_groups, run), self._show_inputs, slow=True)
        want(
            "outputs",
            (run, snapshot.running),
            partial(output_group, run, snapshot.running),
            self._show_outputs,
        )

    def _show_inputs(self, groups: list[PictureGroup]) -> None:
        self._inputs = groups
        self.update()

    def _show_outputs(self, group: PictureGroup) -> None:
        self._outputs = [group]
        left = min((place.left() for each, _, place in self.places() if each is group), default=0)
        self.update(self.rect().adjusted(int(left), 0, 0, 0))

    def places(self) -> Iterator[tuple[PictureGroup, int, QRectF]]:
        """Each picture's group, its index there, and its rectangle."""
        if not self._inputs:
            return
        n, height, width, _ = self._inputs[0].pictures.shape
        n_groups, line = len(self._inputs) + 1, 1.25 * em(self)

        def fitting(columns: int) -> QSizeF:
            across = (self.width() - _GAP * (n_groups - 1)) / (n_groups * columns) - _GAP
            down = (self.height() - line) / -(-n // columns) - line - 2
            return QSizeF(width, height).scaled(
                max(across, 1), max(down, 1), Qt.AspectRatioMode.KeepAspectRatio
            )

        columns = max(range(1, 4), key=lambda count: fitting(count).width())
        size = fitting(columns)
        across, down = size.width() + _GAP, size.height() + line + 2
        left = (self.width() - n_groups * (columns * across + _GAP) + 2 * _GAP) / 2
        top = (self.height() + line - down * -(-n // columns)) / 2
        for number, group in enumerate(self.groups):
            for index in range(min(n, len(group.pictures))):
                row, column = divmod(index, columns)
                x = left + number * (columns * across + _GAP) + column * across
                yield group, index, QRectF(QPointF(round(x), round(top + row * down)), size.toSize())

    def _paint(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        line, bold = 1.25 * em(self), self.font()
        bold.setBold(True)
        for group, index, place in self.places():
            painter.drawImage(place, _as_image(group.pictures[index]))
            painter.setPen(ink(self))
            if not index:
                painter.setFont(bold)
                painter.drawText(
                    QRectF(place.left(), place.top() - line, self.width(), line), _LEFT, group.title
                )
                painter.setFont(self.font())
            caption = QRectF(place.left(), place.bottom() + 1, place.width(), line)
            if (source := group.sources[index]) is not None:
                radius = 0.42 * em(self)
                draw_badge(painter, QPointF(caption.left() + radius, caption.center().y()), radius, source)
                caption.adjust(2 * radius + 4, 0, 0, 0)
            text = self.fontMetrics().elidedText(
                group.labels[index], Qt.TextElideMode.ElideRight, int(caption.width())
            )
            painter.setPen(ink(self, 0.75))
            painter.drawText(caption, _LEFT, text)


def _as_image(picture: np.ndarray) -> QImage:
    """It shares the array's memory."""
    height, width, _ = picture.shape
    return QImage(picture.data, width, height, 3 * width, QImage.Format.Format_RGB888)
