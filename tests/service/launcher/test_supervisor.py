import os
import signal
import threading
import time

import pytest

from geiton.errors import UnavailableError
from geiton_service.launcher.supervisor import Child, Supervisor
from tests.fixtures import eventually
from tests.service.launcher.running import processes


def shell(script, *arguments):
    return Child(["/bin/sh", "-c", script, *map(str, arguments)])


def signal_when(condition, number):
    def send():
        try:
            eventually(condition, 20)
        finally:
            os.kill(os.getpid(), number)

    threading.Thread(target=send).start()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_parts_finish_their_work_and_the_last_one_stops_last(tmp_path, number):
    diary = tmp_path / "diary"
    diary.touch()
    script = 'trap "sleep $2; echo $1 >> $0; exit" TERM; echo up >> $0; sleep 60 & wait'
    earlier = signal.signal(number, signal.default_int_handler)  # In case it is being ignored.
    with Supervisor(grace=20) as supervisor:
        supervisor.add("The store", lambda: shell(script, diary, "store", 0), last=True)
        supervisor.add("A worker", lambda: shell(script, diary, "worker", 0.2))
        signal_when(lambda: diary.read_text().count("up") == 2, number)
        supervisor.watch()
    assert diary.read_text().split() == ["up", "up", "worker", "store"]
    assert signal.signal(number, earlier) is signal.default_int_handler


def test_a_part_that_will_not_stop_is_killed_with_its_children(tmp_path):
    record = tmp_path / "pid"
    with Supervisor(grace=0) as supervisor:
        supervisor.add(
            "A mule", lambda: shell('trap "" TERM; sleep 60 & echo $! > $0; wait', record)
        )
        grandchild = int(eventually(lambda: record.exists() and record.read_text()))
    eventually(lambda: grandchild not in processes(), 10)


def test_a_part_that_keeps_dying_is_restarted_ever_more_slowly():
    starts = []

    def start():
        starts.append(time.monotonic())
        if len(starts) == 2:
            raise UnavailableError("The port is taken for now.")
        return shell("exit 1")

    with Supervisor(grace=0) as supervisor:
        supervisor.add("A mayfly", start)
        signal_when(lambda: len(starts) == 4, signal.SIGTERM)
        supervisor.watch()
    assert starts[3] - starts[2] >= 0.8


def test_a_death_during_the_first_start_ends_it():
    with Supervisor(grace=0) as supervisor:
        supervisor.add("The API", lambda: shell("exit 3"))
        with pytest.raises(UnavailableError, match="The API ended with status 3 while starting"):
            supervisor.wait_until(lambda: False)


def test_a_signal_breaks_off_a_slow_start():
    with Supervisor(grace=5) as supervisor:
        child = shell("exec sleep 60")
        supervisor.add("A worker", lambda: child)
        signal_when(lambda: True, signal.SIGTERM)
        supervisor.wait_until(lambda: False)
    assert child.process.returncode == -signal.SIGTERM
