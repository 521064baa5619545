"""Real clients, with no setting, fetch from the allowed server over TLS and not from a second."""

import subprocess
import tarfile
import zipfile

import pytest
from harness import PYTHON, ending, need_programs
from network import uses

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

FETCH_JAVA = """import java.net.*; import java.net.http.*;
public class Fetch { public static void main(String[] words) throws Exception {
  var answer = HttpClient.newHttpClient().send(
      HttpRequest.newBuilder(URI.create(words[0])).build(), HttpResponse.BodyHandlers.ofString());
  System.out.print(answer.body());
  System.exit(answer.statusCode() == 200 ? 0 : 1);
} }"""
CLIENTS = {
    "curl": "curl -fsS $URL/file",
    "git": "git clone -q $URL/repo/.git /tmp/r && cat /tmp/r/file",
    "pip": f"{PYTHON} -m pip -q install --retries 0 --no-index -t /tmp/p $URL/p-1-py3-none-any.whl"
    " && cat /tmp/p/file",
    "npm": "cd /tmp && npm install --silent --no-audit --no-update-notifier --fetch-retries 0"
    " $URL/p.tgz && cat node_modules/p/file",
    "java": "java -Xshare:auto -XX:TieredStopAtLevel=1 Fetch.java $URL/file",
}


def publish(rf, name):
    directory = rf.outside / "www" / name
    (directory / "repo").mkdir(parents=True)
    for path in ("file", "repo/file"):
        (directory / path).write_text("fetched\n")
    line = "git init -q; git add .; git -c user.name=a -c user.email=a@a.test commit -qm a"
    line += "; git update-server-info"
    subprocess.run(line, shell=True, cwd=directory / "repo", check=True)
    with zipfile.ZipFile(directory / "p-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("file", "fetched\n")
        wheel.writestr("p-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: p\nVersion: 1\n")
        wheel.writestr("p-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("p-1.dist-info/RECORD", "")
    (directory / "package.json").write_text('{"name":"p","version":"1.0.0"}')
    with tarfile.open(directory / "p.tgz", "w:gz") as package:
        for path in ("package.json", "file"):
            package.add(directory / path, "package/" + path)


@pytest.mark.parametrize("client", CLIENTS)
def test_each_fetches_only_what_is_allowed(net, client):
    (program,) = need_programs("curl" if client == "pip" else client)
    net.rf.env["PATH"] += ":" + program.rpartition("/")[0]
    net.trust()
    server = net.web(443, "server")
    publish(net.rf, "open"), publish(net.rf, "shut")
    net.rf.write("Fetch.java", FETCH_JAVA)
    by_path = "domain=a.test path=/open/*"
    cases = [("a.test", "a.test/open"), (by_path, "a.test/open")]
    cases += [("a.test", "b.test/shut"), (by_path, "a.test/shut")]
    jobs = [
        {"shell": CLIENTS[client], "allow": rule, "env": {"URL": "https://" + url}, "tools": True}
        for rule, url in cases
    ]
    whole, opened, other_host, other_path = net.rf.batch(jobs, "-j2")
    for record in (whole, opened):
        assert (ending(record), record["stdout"]) == (("exited", 0), "fetched\n"), record
    for record, host in ((other_host, "b.test"), (other_path, "a.test")):
        assert record["exit_code"] > 0 and set(uses(record)) == {(host, 443, False)}, record
    assert not [line for line in server.seen if "shut" in line]
