import pytest
from PySide6.QtCore import QThread

from tests.gui.user import User


@pytest.fixture
def start(qtbot):
    """Opens the window on a preset or file. Afterwards, no thread of it may be left running."""
    users = []

    def opened(target=None, **options):
        users.append(User(target, **options))
        return users[-1]

    yield opened
    for user in reversed(users):
        user.window.shut_down()
        assert not [thread for thread in user.window.findChildren(QThread) if thread.isRunning()]
        user.leave()


@pytest.fixture
def user(start):
    return start()
