"""A network with only a loopback, and with the test's own names, servers and certificates."""

import ctypes
import functools
import http.server
import os
import socket
import ssl
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import WAIT_LIMIT, PYTHON, children, parse_lines, read_proc

# These blocks are routed to the loopback, and so stand for the internet. OWN is the host's address.
PUBLIC, OTHER, PUBLIC6, OWN = "192.0.2.1", "192.0.2.2", "2001:db8::1", "203.0.113.5"
HOSTS = f"""127.0.0.1 localhost loop.test
{PUBLIC} a.test b.test x.a.test
{OTHER} other.test
{PUBLIC6} six.test
{OWN} own.test
10.0.0.1 private.test
::ffff:127.0.0.1 mapped.test
"""
SET_UP = f"""ip link set lo up; ip address add {OWN} dev lo
ip route add local 192.0.2.0/24 dev lo; ip route add local 10.0.0.0/24 dev lo
ip -6 route add local 2001:db8::/64 dev lo table local || true
mount --bind hosts /etc/hosts; mount --bind resolv.conf /etc/resolv.conf; echo; exec cat"""


def make_certificates(directory):
    """A CA, a certificate of its making for the test's names, and one of nobody's."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    leaf = "-subj /CN=test -addext basicConstraints=CA:FALSE -addext subjectAltName="
    leaf += f"DNS:a.test,DNS:b.test,DNS:localhost,DNS:app.localhost,IP:{PUBLIC}"
    for name, more in (
        ("ca", "-subj /CN=ca -addext keyUsage=keyCertSign"),
        ("server", leaf + " -CA ca.pem -CAkey ca.key"),
        ("stranger", leaf),
        ("intermediate", "-subj /CN=in -addext keyUsage=keyCertSign -CA ca.pem -CAkey ca.key"),
        ("beneath", leaf + " -CA intermediate.pem -CAkey intermediate.key"),
    ):
        line = f"{new} -keyout {name}.key -out {name}.pem {more}"
        subprocess.run(line.split(), cwd=directory, check=True, capture_output=True)
    os.chmod(directory, 0o755)


class Pages(http.server.SimpleHTTPRequestHandler):
    """Serves the files of its directory. To any other path it answers with the request."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append(f"{self.command} {self.path}")
        if os.path.exists(self.translate_path(self.path)) and self.path != "/":
            return super().do_GET()
        body = f"{self.command} {self.path}\n".encode()
        body += self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    do_POST = do_DELETE = do_GET

    def log_message(self, *words):
        pass


def read_to_end(link):
    return b"".join(iter(lambda: link.recv(1 << 20), b""))


def read_until(link, end):
    data = b""
    while not data.endswith(end) and (byte := link.recv(1)):
        data += byte
    return data


class Listener:
    """Gives each connection a thread. `seen` is for what those want to tell the test."""

    def __init__(self, sock, serve):
        self.sock, self.port, self.serve = sock, sock.getsockname()[1], serve
        self.seen, self.connections = [], 0
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            try:
                link = self.sock.accept()[0]
            except OSError:
                return
            self.connections += 1
            threading.Thread(target=self.attend, args=[link], daemon=True).start()

    def attend(self, link):
        with link:
            try:
                self.serve(link, self)
            except OSError:
                pass


class Network:
    """Makes each of `rf`'s commands start in it."""

    def __init__(self, rf, certificates):
        if os.geteuid() != 0 or subprocess.run(["unshare", "-nm", "true"]).returncode != 0:
            pytest.skip("it takes root to make the network")
        self.rf, self.certificates, self.sockets = rf, certificates, []
        (rf.outside / "hosts").write_text(HOSTS)
        (rf.outside / "resolv.conf").write_text("nameserver 127.0.0.1\nsearch .\n")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = subprocess.Popen(["unshare", "-nm", "sh", "-ec", SET_UP], cwd=rf.outside, **pipes)
        rf.started.append(holder)
        assert holder.stdout.readline() == b"\n"
        rf.as_user = [*f"nsenter -n -m -t {holder.pid} env -C".split(), str(rf.dir), *rf.as_user]
        self.inside = ThreadPoolExecutor(1)
        with open(f"/proc/{holder.pid}/ns/net") as file:
            assert self.inside.submit(ctypes.CDLL(None).setns, file.fileno(), 0).result() == 0
        self.audit_path = rf.outside / "audit"

    def close(self):
        for each in self.sockets:
            try:
                each.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass
        self.inside.shutdown()

    def socket(self, family, kind=socket.SOCK_STREAM):
        self.sockets.append(self.inside.submit(socket.socket, family, kind).result())
        return self.sockets[-1]

    def need_ipv6(self):
        if not os.path.exists("/proc/net/if_inet6"):
            pytest.skip("this host has no IPv6")

    def listen(self, serve, port=443, tls=None):
        """On every address. `tls` names a certificate."""
        sock = self.socket(socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET)
        sock.bind(("", port))
        sock.listen(1024)
        if not tls:
            return Listener(sock, serve)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*(self.certificates / f"{tls}.{end}" for end in ("pem", "key")))

        def serve_in_tls(link, listener):
            with context.wrap_socket(link, server_side=True) as inner:
                serve(inner, listener)

        return Listener(sock, serve_in_tls)

    def web(self, port=80, tls=None):
        pages = functools.partial(Pages, directory=self.rf.outside / "www")
        return self.listen(lambda link, listener: pages(link, ("", 0), listener), port, tls)

    def dns(self, addresses):
        """Answers each query for an address with the next of these. Returns the names asked for."""
        sock, asked = self.socket(socket.AF_INET, socket.SOCK_DGRAM), []
        sock.bind(("0.0.0.0", 53))

        def serve():
            while (packet := sock.recvfrom(512))[1]:
                query, answer = packet[0], b""
                question = query[12:][: query[12:].index(0) + 5]
                if question.endswith(b"\0\1\0\1"):
                    asked.append(question[1:][: question[0]].decode())
                    answer = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4)
                    answer += socket.inet_aton(addresses[len(asked) - 1])
                head = query[:2] + struct.pack("!5H", 0x8180, 1, bool(answer), 0, 0)
                sock.sendto(head + question + answer, packet[1])

        threading.Thread(target=serve, daemon=True).start()
        return asked

    def trust(self):
        self.rf.env["SSL_CERT_FILE"] = str(self.certificates / "ca.pem")

    def job(self, shell, *options, **job):
        return self.rf.job("--audit", self.audit_path, *options, shell=shell, **job)

    def python(self, script, *options, **job):
        """The script has `connect`, `to_end` and `until`."""
        job = {"argv": [PYTHON, "-c", PRELUDE + script], **job}
        return self.rf.job("--audit", self.audit_path, *options, **job)

    def audit(self, *keys):
        lines = parse_lines(self.audit_path.read_bytes())
        return [tuple(line.get(key) for key in keys) for line in lines] if keys else lines


PRELUDE = f"""
import socket, sys
def connect(host, port): return socket.create_connection((host, port), {WAIT_LIMIT})
def to_end(link): return b"".join(iter(lambda: link.recv(1 << 20), b""))
def until(link, end):
    data = b""
    while not data.endswith(end) and (byte := link.recv(1)): data += byte
    return data
"""


def uses(record):
    return {(e["host"], e["port"], e["allowed"]): e["count"] for e in record["network"]}


def proxies_of(pid):
    return [each for each in children(pid) if read_proc(each, "comm") == "ringfence-proxy\n"]
