"""Each request is judged, in the open and in TLS, and nothing else of it is changed."""

import base64
import hashlib
import os
import socket
import threading

import pytest
from harness import Server, ending, status_number
from network import OTHER, PUBLIC, proxies_of, read_to_end, read_until, uses

pytestmark = pytest.mark.threads

ONLY_OK = "method=GET,POST domain=a.test path=/ok/*"
CRLF = "\r\n"
OPEN = """
import ssl
def open_to(host="a.test"):
    if {port} == 80: return connect("a.test", 80)
    context = ssl.create_default_context(); context.check_hostname = False
    return context.wrap_socket(connect("a.test", 443), server_hostname=host)
"""


@pytest.fixture(params=[80, 443])
def port(request, net):
    net.trust()
    return request.param


def tls_for(port):
    return "server" if port == 443 else None


def request(path="/ok/1", more="", host="a.test", method="GET"):
    return f"{method} {path} HTTP/1.1\r\nHost: {host}\r\n{more}\r\n"


def exchange(net, port, text, **job):
    script = f"link = open_to(); link.sendall({text!r}.encode()); print(to_end(link).decode())"
    record = net.python(OPEN.format(port=port) + script, **job)
    assert ending(record) == ("exited", 0), record
    return record["stdout"]


def test_each_request_on_a_connection_is_judged_in_its_turn(net, port):
    server = net.web(port, tls_for(port))
    body = request("/smuggled")
    text = request() + request("/ok/2", f"Content-Length: {len(body)}\r\n", method="POST") + body
    text += request("/ok/../admin;id=secret?token=secret") + request("/ok/3")
    said = exchange(net, port, text, allow=ONLY_OK)
    assert server.seen == ["GET /ok/1", "POST /ok/2"] and server.connections == 1
    assert said.count(" 200 OK") == 2 and said.index("POST /ok/2") < said.index(" 403 Forbidden")
    assert "add: --allow 'method=GET domain=a.test path=/*'" in said
    assert net.audit("allowed", "method", "path", "rule") == [
        (True, "GET", "/ok/1", ONLY_OK),
        (True, "POST", "/ok/2", ONLY_OK),
        (False, "GET", "/admin", None),
    ]
    assert "secret" not in net.audit_path.read_text()


def test_the_path_that_was_judged_is_the_one_sent(net, port):
    server = net.web(port, tls_for(port))
    text = request("/no/%2e%2E/ok/./a%20b?x=/../y", "Connection: close\r\n", host="A.test.:1")
    exchange(net, port, text, allow=ONLY_OK)
    assert server.seen == ["GET /ok/a%20b?x=/../y"]


@pytest.mark.parametrize("rule", ["a.test", ONLY_OK])
@pytest.mark.parametrize(
    "text, status",
    [
        (request(host="b.test"), 403),
        (request("http://b.test/ok/1"), 403),
        (request(more="Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"), 400),
        (request(more=f"X: {'x' * 70000}\r\n"), 431),
    ],
    ids=["host", "url", "length", "long"],
)
def test_a_doubtful_request_never_arrives(net, rule, text, status):
    server = net.web()
    said = exchange(net, 80, request() + text, allow=rule)
    assert f"\nHTTP/1.1 {status} " in said and server.seen == ["GET /ok/1"]


@pytest.mark.parametrize("rule", ["a.test", ONLY_OK])
def test_another_tls_server_name_is_refused(net, rule):
    net.trust()
    server = net.web(443, "server")
    script = f"link = open_to('b.test'); link.sendall({request()!r}.encode()); assert link.recv(1)"
    record = net.python(OPEN.format(port=443) + script, allow=[rule, "b.test"])
    assert (ending(record), server.seen) == (("exited", 1), [])
    assert uses(record)["b.test", 443, False] == 1


def test_tls_is_opened_only_where_requests_decide(net):
    net.trust()
    net.web(443, "server")
    line = "for host in {}; do curl -sv https://$host/ 2>&1 | grep -c 'issuer:.*Ringfence'; done"
    record = net.job(line.format("a.test b.test"), allow="*", deny="domain=a.test method=PUT")
    assert record["stdout"] == "1\n0\n" and len(uses(record)) == 2
    assert net.job(f"curl -sS https://{PUBLIC}/", allow="method=GET")["stdout"] == "GET /\n"


def test_the_job_gets_no_key_and_no_certificate_that_the_caller_lacks(net):
    both = net.rf.write("../outside/both.pem", "")
    both.write_text("".join((net.certificates / n).read_text() for n in ("ca.key", "ca.pem")))
    net.rf.env["SSL_CERT_FILE"] = str(both)
    said = net.job("cat $SSL_CERT_FILE", allow=ONLY_OK, inherit_env=True)["stdout"]
    assert (net.certificates / "ca.pem").read_text() in said and "KEY--" not in said
    own = net.job("echo $SSL_CERT_FILE", allow=ONLY_OK, env={"SSL_CERT_FILE": "mine"})
    assert own["stdout"] == "mine\n"


@pytest.mark.parametrize(
    "certificate, name, why",
    [
        ("stranger", "a.test", "certificate"),
        ("server", "other.test", "hostname mismatch"),
        ("server", OTHER, "IP address mismatch"),
    ],
)
def test_a_server_that_is_not_trusted_hears_nothing(net, certificate, name, why):
    net.trust()
    server = net.web(443, certificate)
    said = net.job(f"curl -ski https://{name}/", allow="method=GET")["stdout"]
    assert said.startswith("HTTP/1.1 502") and why in said and server.seen == []


def test_bodies_stream_both_ways_before_either_ends(net, port):
    def echo_chunks(link, listener):
        read_until(link, b"\r\n\r\n")
        link.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        link.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        while size := read_until(link, b"\r\n"):
            link.sendall(size + read_until(link, b"\r\n"))

    net.listen(echo_chunks, port, tls_for(port))
    head = request(more="Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n", method="POST")
    script = f"""
link = open_to(); link.sendall({head!r}.encode()); until(link, b"chunked\\r\\n\\r\\n")
for chunk in (b"1\\r\\na\\r\\n", b"2;x=y\\r\\nbc\\r\\n", b"0\\r\\n\\r\\n"):
    link.sendall(chunk); assert until(link, chunk) == chunk
link.sendall({request("/no")!r}.encode()); print(to_end(link).split()[1])"""
    assert net.python(OPEN.format(port=port) + script, allow=ONLY_OK)["stdout"] == "b'403'\n"


@pytest.mark.unsanitized
def test_large_bodies_pass_whole_in_little_memory(net, port):
    net.web(port, tls_for(port))
    data = os.urandom(1 << 20) * 48
    net.rf.write("big", data)
    url = f"http{'s' * (port == 443)}://a.test/ok/big"
    server = Server(net.rf)
    server.run(f"curl -sS {url}", allow=ONLY_OK)
    (proxy,) = proxies_of(server.pid)
    before = status_number(proxy, "VmHWM")
    line = f"curl -sS --data-binary @big {url} {url} | (sleep 0.2; md5sum)"
    record = server.run(line, allow=ONLY_OK)
    assert record["stdout"].split()[0] == hashlib.md5((b"POST /ok/big\n" + data) * 2).hexdigest()
    assert status_number(proxy, "VmHWM") - before < 8000


@pytest.mark.parametrize("agrees", [True, False])
def test_an_upgrade_counts_only_once_the_server_agrees(net, port, agrees):
    def upgrade(link, listener):
        read_until(link, b"\r\n\r\n")
        link.sendall(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % (101 if agrees else 200))
        link.sendall(b"got " + read_until(link, b"\r\n\r\n"))

    net.listen(upgrade, port, tls_for(port))
    text = request(more="Connection: Upgrade\r\nUpgrade: websocket\r\n") + request("/no")
    said = exchange(net, port, text, allow=ONLY_OK)
    assert ("got GET /no" in said, " 403 " in said) == (agrees, not agrees)


def test_a_body_that_is_cut_short_does_not_seem_whole(net, port):
    def cut(link, listener):
        read_until(link, b"\r\n\r\n")
        link.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart")

    net.listen(cut, port, tls_for(port))
    record = net.job(f"curl -s http{'s' * (port == 443)}://a.test/ok/", allow=ONLY_OK)
    assert record["stdout"] == "part" and record["exit_code"] != 0


@pytest.mark.parametrize("rule", ["*.test", "method=GET domain=*.test"])
def test_what_is_allowed_goes_through_the_upstream_proxy(net, rule):
    def upstream(link, listener):
        head = read_until(link, b"\r\n\r\n")
        listener.seen.append(head.split(b" HTTP/")[0].decode())
        assert b"Proxy-Authorization: Basic " + base64.b64encode(b"me:p@ss") in head
        if b"nowhere" in head:
            return link.sendall(b"HTTP/1.1 403 No\r\n\r\n")
        if not head.startswith(b"CONNECT"):
            return link.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nrelayed\n")
        onward = net.socket(socket.AF_INET)
        onward.connect((PUBLIC, 443))
        link.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        threading.Thread(target=pass_on, args=[onward, link], daemon=True).start()
        pass_on(link, onward)

    net.trust()
    net.web(443, "server")
    proxy = net.listen(upstream, 3128)
    line = "curl -fs https://a.test/x a.test/y?z https://{nowhere,private}.test b.example"
    record = net.job(line, "--upstream-proxy", "http://me:p%40ss@localhost:3128", allow=rule)
    assert record["stdout"] == "GET /x\nrelayed\n"
    assert proxy.seen == ["CONNECT a.test:443", "GET http://a.test/y?z", "CONNECT nowhere.test:443"]
    assert ("the upstream proxy answered 403",) in net.audit("reason")


def pass_on(source, sink):
    try:
        while data := source.recv(1 << 16):
            sink.sendall(data)
    except OSError:
        pass


def test_a_half_close_after_a_request_still_gets_its_answer(net):
    net.listen(lambda link, listener: link.sendall(read_to_end(link)[:3]), 80)
    script = f"""link = connect("a.test", 80); link.sendall({request()!r}.encode())
link.shutdown(socket.SHUT_WR); print(to_end(link))"""
    assert net.python(script, allow=ONLY_OK)["stdout"] == "b'GET'\n"


def test_a_server_that_skips_a_body_cannot_take_it_for_a_request(net):
    net.rf.write("../outside/www/ok/file", "text")
    server, body = net.web(), request("/secret", "Connection: close\r\n")
    script = f"""link = connect("a.test", 80)
link.sendall({request("/ok/file", f"Content-Length: {len(body)}" + CRLF) + body!r}.encode())
to_end(link)"""
    net.python(script, allow=ONLY_OK)
    assert server.seen == ["GET /ok/file"]


def test_a_connection_without_a_request_is_counted_too(net):
    record = net.python("connect('a.test', 80)", allow=ONLY_OK)
    assert uses(record) == {("a.test", 80, True): 1} and net.audit("allowed") == [(True,)]


def test_a_request_that_the_job_gave_up_on_does_not_fail_it(net):
    heard = net.rf.fifo("heard")
    net.listen(lambda link, listener: (heard.write_text(""), read_to_end(link)), 443)
    script = f"link = open_to(); link.sendall({request()!r}.encode()); open('heard').read()"
    assert ending(net.python(OPEN.format(port=443) + script, allow=ONLY_OK)) == ("exited", 0)


@pytest.mark.parametrize(
    "line, more, words",
    [
        ("curl -f a.test", ["--deny", "a.test"], "a.test:80: a deny rule matches: a.test"),
        ("curl -x a.test:80 https://b.test", [], "--upstream-proxy"),
        ("curl -fT /etc/hosts telnet://a.test:80; false", ["--deny", "path=/x"], "path=/x"),
        ("curl --cacert ca.pem https://a.test", ["--deny", "path=/x"], "does it trust"),
        ("curl b.test other.test", [], "add: --allow b.test (--explain lists all 2)"),
    ],
)
def test_the_hint_gives_the_reason(net, line, more, words):
    net.web()
    net.rf.write("ca.pem", (net.certificates / "ca.pem").read_text())
    said = net.rf.sh(line, "--allow", "a.test", *more).stderr
    assert words in said.partition("hint: ")[2]
