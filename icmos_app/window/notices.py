"""The bar above the picture. Nothing that icmos has to say ever blocks the video."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtWidgets import QGridLayout, QLabel, QSizePolicy, QWidget

from icmos_app.errors import USER_ERRORS, explain
from icmos_app.window.controls import button
from icmos_app.window.labels import plain_label


class NoticeBar(QWidget):
    """A fault stays while it lasts, a request until it is met, and advice until it is dismissed."""

    def __init__(self) -> None:
        super().__init__()
        self.fault, self.request, self.advice = (plain_label(wrap=True) for _ in range(3))
        self.proceed = button("Continue", purpose="Continue, once a request is met", key="Y")
        self._dismiss = button("Dismiss", lambda: self.advise(""))
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(0)
        grid.setColumnStretch(0, 1)
        grid.addWidget(self.fault, 0, 0, 1, 2)
        for row, pair in enumerate(((self.request, self.proceed), (self.advice, self._dismiss)), 1):
            pair[1].setSizePolicy(QSizePolicy.Policy.Minimum, QSizePolicy.Policy.Minimum)
            for column, widget in enumerate(pair):
                grid.addWidget(widget, row, column)
        for name in ("fault", "request", "advice"):
            getattr(self, name).setObjectName(name)
        for show in (self.show_fault, self.ask, self.advise):
            show("")

    def show_fault(self, text: str) -> None:
        _show(text, self.fault)

    def ask(self, text: str) -> None:
        _show(text and f"{text}. Then press Continue, or Y.", self.request, self.proceed)
        self.proceed.setEnabled(bool(text))

    def advise(self, text: str) -> None:
        _show(text, self.advice, self._dismiss)

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except USER_ERRORS as error:
            self.advise(explain(error))


def _show(text: str, label: QLabel, *beside: QWidget) -> None:
    label.setText(text)
    for widget in (label, *beside):
        widget.setVisible(bool(text))
