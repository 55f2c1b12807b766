"""The bar above the picture. Nothing that icmos has to say ever blocks the video."""

from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from icmos_app.window.labels import plain_label


class NoticeBar(QWidget):
    """A fault stays for as long as it lasts, and advice until it is dismissed or replaced."""

    def __init__(self) -> None:
        super().__init__()
        self.fault, self.advice = plain_label(), plain_label()
        self._dismiss = QPushButton("Dismiss")
        self._dismiss.clicked.connect(lambda: self.advise(""))
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(0)
        grid.setColumnStretch(0, 1)
        for row, (name, label) in enumerate((("fault", self.fault), ("advice", self.advice))):
            label.setObjectName(name)
            label.setWordWrap(True)
            grid.addWidget(label, row, 0, 1, 2 - row)
        grid.addWidget(self._dismiss, 1, 1)
        self.show_fault("")
        self.advise("")

    def show_fault(self, text: str) -> None:
        self.fault.setText(text)
        self.fault.setVisible(bool(text))

    def advise(self, text: str) -> None:
        self.advice.setText(text)
        for widget in (self.advice, self._dismiss):
            widget.setVisible(bool(text))
