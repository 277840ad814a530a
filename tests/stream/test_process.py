import sys

import pytest

from ecgscreen import EcgScreenError
from ecgscreen_stream.stack.process import Daemon, is_listening
from tests.support.service import free_ports


def test_a_starting_server_is_not_taken_for_dead(tmp_path):
    (port,) = free_ports(1)
    daemon = Daemon("slow", port, tmp_path)
    listen = f"server = socket.create_server(('127.0.0.1', {port})); time.sleep(60)"
    daemon.start(
        [sys.executable, "-c", f"import os, socket, time; os.chdir('/'); time.sleep(0.3); {listen}"]
    )
    daemon.wait_until_listening()
    with pytest.raises(EcgScreenError, match="is taken"):
        Daemon("other", port, tmp_path).start(["true"])
    daemon.stop()
    assert not is_listening(port)


def test_a_server_that_dies_shows_its_last_words(tmp_path):
    daemon = Daemon("broken", *free_ports(1), tmp_path)
    daemon.start([sys.executable, "-c", "raise SystemExit('no such model')"])
    with pytest.raises(EcgScreenError, match="no such model"):
        daemon.wait_until_listening()
