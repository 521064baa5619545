"""`allow` on other distributions, and with the names, ports and servers that people have."""

import ctypes
import socket
import struct
import subprocess

import pytest
from harness import ending
from network import HOSTS, PUBLIC, Listener, uses

pytestmark = pytest.mark.threads

GET_ONLY = "method=GET domain=a.test"


def greet(link, listener):
    link.sendall(b"hi")


def with_own_etc(net, change):
    """Each command sees a copy of /etc, which `change` has altered, and an empty /run."""
    etc = net.rf.outside / "etc"
    subprocess.run(["cp", "-a", "/etc", etc], check=True)
    (etc / "hosts").write_text(HOSTS)
    line = f'mount --bind {etc} /etc; mount -t tmpfs none /run; {change}; exec "$@"'
    net.rf.as_user += ["unshare", "-m", "sh", "-ec", line, "-"]


def test_silent_ipv6_addresses_do_not_hold_up_a_good_ipv4_one(net):
    net.need_ipv6()
    silent = net.socket(socket.AF_INET6)
    silent.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
    drop_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    attach_filter = 26
    silent.setsockopt(socket.SOL_SOCKET, attach_filter,
                      struct.pack("HP", 1, ctypes.addressof(drop_all)))
    good = net.socket(socket.AF_INET)
    for sock in (silent, good):
        sock.bind(("", 7))
        sock.listen()
    Listener(good, greet)
    # So many that, tried in turn, they would outlast the proxy's wait.
    addresses = [*(f"2001:db8::{n}" for n in range(1, 200)), PUBLIC]
    with open(net.rf.outside / "hosts", "a") as hosts:
        hosts.writelines(f"{address} many.test\n" for address in addresses)
    with_own_etc(net, f"cp {hosts.name} /etc/hosts; echo multi on > /etc/host.conf;"
                      " echo precedence ::/0 40 > /etc/gai.conf;"
                      " echo precedence ::ffff:0:0/96 1 >> /etc/gai.conf;"
                      " ip address add 2001:db8::ffff dev lo nodad")
    record = net.python("print(to_end(connect('many.test', 7)))", allow="many.test:7", timeout=60)
    assert record["stdout"] == "b'hi'\n", record


def test_an_intermediate_ca_is_enough(net):
    net.web(443, "beneath")
    net.rf.env["SSL_CERT_FILE"] = str(net.certificates / "intermediate.pem")
    assert net.job("curl -s https://a.test/a", allow=GET_ONLY)["stdout"] == "GET /a\n"


@pytest.mark.parametrize("options", [[], ["--read", "/"], ["--read", "/run"]])
@pytest.mark.parametrize("target", ["../run/resolve/stub", "/var/run/resolve/stub", "/run/absent"])
def test_a_job_has_a_resolv_conf_where_the_hosts_links_into_run(net, target, options):
    with_own_etc(net, f"ln -sf {target} /etc/resolv.conf; mkdir /run/resolve;"
                      " echo nameserver 127.0.0.53 > /run/resolve/stub")
    record = net.job("getent hosts a.test; cat /etc/resolv.conf", *options, allow="a.test")
    assert record["stdout"].startswith("198.19.128.1"), record
    if (target, options) != ("/run/absent", ["--read", "/run"]):
        assert record["stdout"].endswith("nameserver 127.0.0.1\nsearch .\n")


@pytest.mark.parametrize(
    "bundle", ["/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", None]
)
def test_the_systems_cas_are_found_or_their_lack_is_told(net, bundle):
    net.web(443, "server")
    place = f"install -D -m644 {net.certificates}/ca.pem {bundle}" if bundle else ":"
    with_own_etc(net, f"rm -rf /etc/ssl/certs /etc/pki; {place}")
    given = f"--cacert {bundle}" if bundle else ""
    said = net.job(f"curl -s {given} https://a.test/a", allow=GET_ONLY)["stdout"]
    assert said == "GET /a\n" if bundle else "this host has no bundle of CAs" in said


@pytest.mark.parametrize("address", ["127.0.0.1", "[::1]"])
def test_a_refused_port_of_localhost_is_told_of_if_the_host_listens_there(net, address):
    if ":" in address:
        net.need_ipv6()
    server = net.web(9999)
    line = f"curl -s {address}:9998; curl -s {address}:9999"
    record = net.job(line, allow="localhost:8080")
    assert (ending(record), server.connections) == (("exited", 7), 0)
    assert uses(record) == {("localhost", 9999, False): 1}
    assert net.audit("host", "port", "allowed") == [("localhost", 9999, False)]
    assert "--allow localhost:9999" in net.rf.sh(line, "--allow", "localhost:8080").stderr
    (denial,) = net.job(line, allow="localhost:8080", explain=True)["denied"]
    assert denial["cure"] == "--allow localhost:9999"


def test_a_jobs_own_server_is_no_refusal_though_the_host_has_one_on_that_port(net):
    net.web(9999)
    code = "server = socket.create_server(('', 9999)); connect('127.0.0.1', 9999); server.close()"
    record = net.python(code, allow="localhost:8080")
    assert (record["exit_code"], record["network"]) == (0, [])


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("rule", ["app.localhost:81", "method=GET domain=app.localhost port=81"])
def test_a_name_beneath_localhost_is_allowed_and_its_neighbours_are_not(net, scheme, rule):
    net.trust()
    server = net.web(81, "server" if scheme == "https" else None)
    urls = [f"{scheme}://{name}localhost:81/{name}" for name in ("app.", "admin.", "")]
    assert net.job(f"curl -sf {' '.join(urls)}", allow=rule)["stdout"] == "GET /app.\n"
    code = f"import urllib.request as r; print(r.urlopen('{urls[0]}').status)"
    assert net.python(code, allow=rule)["stdout"] == "200\n"
    assert server.seen == ["GET /app."] * 2


def test_a_range_of_ports(net):
    servers = [net.listen(greet, port) for port in (29999, 30000, 30500, 31000, 31001)]
    code = """for port in 29999, 30000, 30500, 31000, 31001:
    try: print(to_end(connect("a.test", port)).decode())
    except ConnectionRefusedError: print("no")"""
    record = net.python(code, allow="domain=a.test port=30000-31000", deny="port=30001-30999")
    assert record["stdout"].split() == ["no", "hi", "no", "hi", "no"], record
    assert [server.connections for server in servers] == [0, 1, 0, 1, 0]


def test_names_resolve_over_tcp(net):
    net.listen(greet, 7)
    code = """print(to_end(connect("a.test", 7)))
query = b"\\0\\x18ab\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\1a\\4test\\0\\0\\1\\0\\1"
link = connect("192.0.2.53", 53)
for byte in query * 2: link.send(bytes([byte]))
print(link.makefile("rb").read(84).count(socket.inet_aton(socket.gethostbyname("a.test"))))"""
    record = net.python(code, allow="a.test:7", env={"RES_OPTIONS": "use-vc"})
    assert (record["stdout"], uses(record)) == ("b'hi'\n2\n", {("a.test", 7, True): 1}), record
