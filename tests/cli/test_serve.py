import base64
import json
import signal

import pytest
from harness import as_lines, ending, finish, parse_lines

pytestmark = [pytest.mark.quick, pytest.mark.threads]


def submit(name, line, stream=False, **job):
    return {"op": "submit", "stream": stream, "job": {"id": name, "shell": line, **job}}


def send(server, *requests):
    server.stdin.write(as_lines(requests).encode())
    server.stdin.flush()


def receive(server):
    return json.loads(server.stdout.readline())


@pytest.mark.each_backend
def test_events_come_in_order_and_the_end_of_input_drains(rf):
    line = r"printf 'a\303'; sleep 0.05; printf '\251'; printf '\377' >&2; exit 42"
    done = rf("serve", input=as_lines([submit("a", line, stream=True), submit(7, "echo quiet")]))
    events = parse_lines(done.stdout)
    first, *output, last = [event for event in events if event["id"] == "a"]
    assert (first["event"], ending(last["record"])) == ("started", ("exited", 42))
    assert "".join(e["data"] for e in output if e["stream"] == "stdout") == "aé"
    assert [base64.b64decode(e["data_base64"]) for e in output if e["stream"] == "stderr"] == [
        b"\xff"
    ]
    assert [event["event"] for event in events if event["id"] == "7"] == ["started", "result"]
    assert done.returncode == 0


@pytest.mark.each_backend
def test_a_full_queue_is_busy_and_holds_up_no_cancel(rf, sleeper):
    server = rf.start("serve", "-j1", "--queue", 1)
    send(server, submit("a", str(sleeper)))
    assert receive(server)["event"] == "started"
    send(
        server,
        submit("a", ":"),
        submit("b", "exit 2"),
        submit("c", ":"),
        {"op": "cancel", "id": "a"},
    )
    events = [receive(server) for _ in range(5)]
    assert [(e["id"], e["error"]) for e in events[:2]] == [("a", "duplicate_id"), ("c", "busy")]
    assert [e["record"]["outcome"] for e in events if "record" in e] == ["cancelled", "exited"]
    send(server, submit("a", "exit 3"))
    assert ending(parse_lines(finish(server).stdout)[-1]["record"]) == ("exited", 3)


@pytest.mark.each_backend
def test_a_client_that_stops_reading_delays_no_deadline_or_cancel(rf, sleeper):
    server = rf.start("serve", "-j3")
    send(server, submit("late", str(sleeper), timeout=1), submit("doomed", str(sleeper)))
    assert [receive(server)["event"] for _ in range(2)] == ["started"] * 2
    send(server, submit("flood", "head -c 30000000 /dev/zero | tr '\\0' x", stream=True))
    sleeper.await_count(1)
    send(server, {"op": "cancel", "id": "doomed"})
    sleeper.await_count(0)
    server.stdin.close()
    events = parse_lines(server.stdout.read())
    assert sum(len(e.get("data", "")) for e in events) == 30_000_000
    outcomes = {e["id"]: e["record"]["outcome"] for e in events if "record" in e}
    assert outcomes == {"late": "timed_out", "doomed": "cancelled", "flood": "exited"}


def test_a_signal_cancels_and_ends_the_server(rf, sleeper):
    server = rf.start("serve")
    send(server, submit("a", str(sleeper)))
    receive(server)
    server.terminate()
    assert receive(server)["record"]["outcome"] == "cancelled"
    assert server.wait() == -signal.SIGTERM
