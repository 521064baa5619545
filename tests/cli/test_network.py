"""Which hosts, ports and addresses a job with `allow` reaches, and what is told of it."""

import os
import select
import socket
import struct
import threading

import pytest
from harness import WAIT_LIMIT, PYTHON, Server, ending, finish, until
from network import OTHER, OWN, PUBLIC, PUBLIC6, read_to_end, uses

pytestmark = [pytest.mark.quick, pytest.mark.threads]

TRY = """
for host, port in {}:
    try:
        print(to_end(connect(host, port)).decode())
    except OSError as error:
        print(type(error).__name__)
"""
REFUSED = "ConnectionRefusedError"


def greet(link, listener):
    link.sendall(b"hi")


def attempts(net, places, *options, **job):
    record = net.python(TRY.format(places), *options, **job)
    assert ending(record) == ("exited", 0), record
    return record["stdout"].split(), record


@pytest.mark.kernel
@pytest.mark.each_backend
def test_only_the_allowed_host_and_port_are_reached(make_network, host):
    net = make_network(host)
    servers = [net.listen(greet, port) for port in (7, 8, 443)]
    places = [("a.test", 7), ("A.Test.", 7), ("a.test", 8), ("a.test", 443), ("b.test", 7)]
    places += [("x.a.test", 7), (PUBLIC, 7), ("localhost", 7)]
    said, record = attempts(net, places, allow="a.test:7", id="named")
    assert said == ["hi", "hi", *[REFUSED] * 6]
    assert [server.connections for server in servers] == [2, 0, 0]
    reached = {"host": "a.test", "port": 7, "allowed": True, "count": 2}
    assert reached | {"bytes_sent": 0, "bytes_received": 4} in record["network"]
    assert {use[:2] for use in uses(record) if not use[2]} == set(places[2:])
    assert net.audit("id", "host", "port", "allowed", "rule")[1:3] == [
        ("named", "a.test", 7, True, "a.test:7"),
        ("named", "a.test", 8, False, None),
    ]
    assert sum(uses(record).values()) == len(net.audit())


def test_deny_wins_by_name_and_by_address_on_every_port(net):
    net.listen(greet, 7)
    places = [("a.test", 7), ("b.test", 7), ("other.test", 7)]
    said, _ = attempts(net, places, allow="*.test:7", deny=["b.test", OTHER + "/32"])
    assert said == ["hi", REFUSED, REFUSED]
    assert net.audit("rule") == [("*.test:7",), ("b.test",), (OTHER + "/32",)]


@pytest.mark.parametrize(
    "name, address",
    [("loop", "127.0.0.1"), ("mapped", "127.0.0.1"), ("private", "10.0.0.1"), ("own", OWN)],
)
def test_a_name_leads_to_a_guarded_address_only_if_that_is_allowed(net, name, address):
    server = net.listen(greet, 7)
    places = [(f"{name}.test", 7), (address, 7)]
    said, record = attempts(net, places, allow=["*:7", "0.0.0.0/0:7"], explain=True)
    assert (said, server.connections) == ([REFUSED] * 2, 0)
    cure = f"--allow-private {address}"
    assert {"access": "connect", "target": f"{name}.test:7", "cure": cure} in record["denied"]
    assert attempts(net, places, *cure.split(), allow="*:7")[0] == ["hi"] * 2
    assert attempts(net, places, allow=f"{address}:7")[0] == [REFUSED, "hi"]


def test_ipv6_follows_the_same_rules(net):
    net.need_ipv6()
    net.listen(greet, 7)
    places = [("six.test", 7), (PUBLIC6, 7), ("2001:db8::2", 7), (f"::ffff:{OTHER}", 7), ("::1", 7)]
    said, record = attempts(net, places + [(PUBLIC6, 8)], allow=["six.test:7", f"[{PUBLIC6}]:7"])
    assert said == ["hi", "hi", *[REFUSED] * 4]
    assert {(OTHER, 7, False), ("2001:db8::2", 7, False), (PUBLIC6, 8, False)} < set(uses(record))


def test_localhost_brings_one_port_and_leaves_the_job_the_others(net):
    net.listen(greet, 7000)
    other = net.listen(greet, 7001)
    own = "own = socket.create_server(('127.0.0.1', 7001)); connect('127.0.0.1', 7001); own.close()"
    script = own + TRY.format([("localhost", 7000), ("127.0.0.1", 7000), ("127.0.0.1", 7001)])
    record = net.python(script, allow="localhost:7000")
    assert (record["stdout"].split(), other.connections) == (["hi", "hi", REFUSED], 0)
    assert uses(record) == {("localhost", 7000, True): 2, ("localhost", 7001, False): 1}


def test_a_name_is_looked_up_only_if_allowed_and_then_once(net):
    net.listen(greet, 7)
    asked = net.dns([PUBLIC, "127.0.0.1"])
    places = [("secret.example", 7), ("moving.example", 8), *[("moving.example", 7)] * 2]
    assert attempts(net, places, allow="moving.example:7")[0] == [REFUSED, REFUSED, "hi", REFUSED]
    assert asked == ["moving", "moving"]


def test_no_udp_leaves(net):
    sock = net.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sock.bind(("0.0.0.0", 7))
    script = f"""
for host in ("a.test", "{PUBLIC}", "localhost"):
    link = socket.socket(type=socket.SOCK_DGRAM); link.connect((host, 7)); link.send(b"x")
    try: link.recv(1)
    except ConnectionRefusedError: print("refused")"""
    record = net.python(script, allow=["a.test:7", PUBLIC + ":7", "localhost:7"])
    assert record["stdout"] == "refused\n" * 3
    with pytest.raises(BlockingIOError):
        sock.recv(1, socket.MSG_DONTWAIT)


def test_a_server_that_is_down_refuses_as_it_would_outside(net):
    done = net.rf.run("--allow", "a.test:7", "--", "bash", "-c", ": < /dev/tcp/a.test/7")
    assert done.returncode == 1 and "Connection refused" in done.stderr
    assert f"hint: a.test:7 is allowed, but {PUBLIC}:7 was not reached" in done.stderr


def test_explain_names_the_rules_that_make_it_work(net):
    net.web(), net.web(81), net.web(8000)
    line = "curl -fsS b.test; curl -fsS a.test:81/p?q; curl -fsS localhost:8000"
    given = ["--allow", "domain=a.test port=81 path=/ok"]
    done = net.rf.sh(line, "--explain", *given)
    cures = "--allow b.test --allow 'method=GET domain=a.test port=81 path=/p'"
    assert f"to allow it, add: {cures} --allow localhost:8000\n" in done.stderr
    assert "--net host" not in done.stderr
    cured = net.rf.line("run", *given) + f" {cures} --allow localhost:8000 -- sh -ec '{line}'"
    assert finish(net.rf.spawn(["sh", "-c", cured])).stdout == "GET /\nGET /p?q\nGET /\n"
    assert "to allow it, add: --allow b.test" in net.rf.sh(line, *given).stderr


def test_every_byte_passes_both_ways_at_once_and_a_half_close_works(net):
    def echo_then_count(link, listener):
        count = 0
        while data := link.recv(1 << 16):
            link.sendall(data)
            count += len(data)
        link.sendall(b"%d" % count)

    net.listen(echo_then_count, 7)
    script = """
import os, threading
link, data = connect("a.test", 7), b"\\0" + os.urandom(20_000_000)
threading.Thread(target=lambda: (link.sendall(data), link.shutdown(socket.SHUT_WR))).start()
print(to_end(link) == data + b"20000001")"""
    record = net.python(script, allow="a.test:7")
    (use,) = record["network"]
    assert record["stdout"] == "True\n"
    assert (use["bytes_sent"], use["bytes_received"]) == (20_000_001, 20_000_009)


@pytest.mark.parametrize(
    "word", [b"ping", b"GET key\r\n", b"say what", b"\x16", b"\x16\3\0\0\7\0\0\0", b"\0\1"]
)
def test_a_protocol_that_only_starts_like_http_or_tls_is_not_held_up(net, word):
    net.listen(lambda link, listener: link.sendall(link.recv(len(word), socket.MSG_WAITALL)), 7)
    script = f"link = connect('a.test', 7); link.sendall({word}); print(to_end(link))"
    assert net.python(script, allow="a.test:7")["stdout"] == f"{word}\n"


def test_what_a_job_sent_just_before_its_end_arrives(net):
    server = net.listen(lambda link, listener: listener.seen.append(len(read_to_end(link))), 7)
    script = "for _ in range(20): connect('a.test', 7).sendall(bytes(99999))"
    record = net.python(script, allow="a.test:7")
    assert (ending(record), record["network"][0]["bytes_sent"]) == (("exited", 0), 20 * 99999)
    assert until(lambda: len(server.seen) == 20) and set(server.seen) == {99999}


def test_a_reset_reaches_the_job_as_one_after_all_that_came_before(net):
    def break_off(link, listener):
        link.sendall(b"part")
        link.recv(1)
        link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    net.listen(break_off, 7)
    script = "link = connect('a.test', 7); print(link.recv(9)); link.send(b'\\0'); link.recv(1)"
    record = net.python(script, allow="a.test:7")
    assert record["stdout"] == "b'part'\n" and "ConnectionResetError" in record["stderr"]


def test_a_reset_reaches_a_job_that_only_sends(net):
    def flood_and_leave(link, listener):
        link.recv(1)
        link.setblocking(False)
        for _ in range(3):
            select.select([], [link], [], 0.1)
            link.send(bytes(1 << 23))

    net.listen(flood_and_leave, 7)
    script = "link = connect('a.test', 7)\nwhile True: link.sendall(bytes(1 << 20))"
    said = net.python(script, allow="a.test:7", timeout="1m")["stderr"]
    assert "ConnectionResetError" in said or "BrokenPipeError" in said


def test_a_flood_of_refusals_is_counted_and_does_not_fill_the_log(net):
    script = "for _ in range(12000): socket.socket().connect_ex(('192.0.2.1', 7))"
    assert uses(net.python(script, allow="a.test:7")) == {(PUBLIC, 7, False): 12000}
    assert len(net.audit()) == 10001 and net.audit("reason")[-1][0].startswith("2000 ")


@pytest.mark.parametrize("how", ["exit", "cancel"])
def test_connections_end_with_their_job_and_the_next_has_only_its_own_rules(net, how):
    connected, ended = threading.Event(), threading.Event()

    def hold(link, listener):
        connected.set()
        try:
            while True:
                link.sendall(bytes(1000))
        finally:
            ended.set()

    net.listen(hold, 7)
    server = Server(net.rf, "-j1")
    last_act = "sleep 1000" if how == "cancel" else "head -c1 <&3"
    argv = ["bash", "-c", "exec 3< /dev/tcp/a.test/7;" + last_act]
    server.submit(id=1, argv=argv, allow="a.test:7")
    assert connected.wait(WAIT_LIMIT)
    if how == "cancel":
        server.send({"op": "cancel", "id": 1})
    assert uses(server.record()) == {("a.test", 7, True): 1} and ended.wait(WAIT_LIMIT)
    assert server.run("true", allow="a.test:7")["network"] == []
    # The address that stood for a.test means nothing now.
    line = "bash -c ': < /dev/tcp/198.19.128.1/7; : < /dev/tcp/a.test/7'"
    record = server.run(line, allow="b.test:7")
    assert uses(record) == {("198.19.128.1", 7, False): 1, ("a.test", 7, False): 1}


def test_jobs_side_by_side_each_have_their_own_rules_and_counts(net):
    net.web()
    jobs = [{"shell": "curl -s a.test b.test", "allow": f"{'ab'[n % 2]}.test"} for n in range(24)]
    for number, record in enumerate(net.rf.batch(jobs, "-j8")):
        is_b = bool(number % 2)
        assert uses(record) == {("a.test", 80, not is_b): 1, ("b.test", 80, is_b): 1}


def test_connections_and_the_records_list_are_bounded_and_all_is_counted(net):
    net.listen(lambda link, listener: link.recv(1), 7)
    script = """
held = []
for port in [7] * 260 + list(range(2000, 3500)):
    try: held.append(connect("a.test", port))
    except ConnectionRefusedError: pass"""
    counts = uses(net.python(script, allow="a.test:7"))
    assert (counts["a.test", 7, True], counts["a.test", 7, False]) == (256, 4)
    assert len(counts) <= 1001 and sum(counts.values()) == 1760


def test_a_root_image_and_other_ids_reach_their_hosts(net):
    net.web(443, tls="server")
    net.trust()
    root = net.rf.mkdir("image")
    for name in filter(os.path.islink, ("/bin", "/lib", "/lib64")):
        (root / name[1:]).symlink_to(os.readlink(name))
    job = {"root": str(root), "read": "/usr", "user": 77, "allow": "method=GET domain=a.test"}
    assert net.job("curl -sS https://a.test/x", **job)["stdout"] == "GET /x\n"


def test_the_jobs_own_name_and_the_system_under_a_grant_resolve(net):
    net.web()
    line = f"{PYTHON} -c 'import socket as s; print(s.gethostbyname(s.gethostname()))'"
    record = net.job(line + "; curl -sS a.test", read="/", allow="a.test", hostname="own")
    assert record["stdout"] == "127.0.1.1\nGET /\n"


@pytest.mark.parametrize(
    "options, words",
    [
        (["--allow", "https://a.test/x"], "not a URL"),
        (["--allow", "a.test:http"], "is not a port"),
        (["--allow", "a.test", "--deny", "domian=a.test"], "did you mean 'domain'"),
        (["--allow", "a.test", "--allow-private", "10.0.0.0/33"], "not an address"),
        (["--allow", "a.test", "--net", "host"], "exclude each other"),
        (["--deny", "a.test", "--net", "host"], "exclude each other"),
        (["--allow", "a.test", "--jail", "landlock"], "use --jail namespace"),
        (["--allow", "a.test", "--jail", "none"], "use --jail namespace"),
        (["--allow", "a.test", "--audit", "no/such"], "cannot open the audit log"),
        (["--allow", "a.test", "--upstream-proxy", "socks5://me:secret@a.test"], "http://"),
    ],
)
def test_what_cannot_be_enforced_starts_nothing(net, options, words):
    net.rf.need("landlock")
    done = net.rf.run("--write", ".", *options, "--", "touch", "ran")
    assert done.returncode == 125 and words in done.stderr and "secret" not in done.stderr
    assert "no jail works" not in done.stderr and not (net.rf.dir / "ran").exists()


def test_rules_take_placeholders_and_leave_the_key_alone(net):
    net.web()
    done = net.rf("batch", "--allow", "{}", "--", "curl", "-s", "{}/x", ":::", "a.test", "b.test")
    assert done.stdout == "GET /x\n" * 2
    assert net.job("true", allow="a.test")["key"] == net.job("true")["key"]
