"""`tools` grants toolchains in the home directory, and nothing else that is there."""

import os
import shutil
from pathlib import Path

import pytest
from harness import PYTHON, finish, in_own_mounts

# For each: the directory on PATH, what its program reads, a variable that it needs, and a secret.
LAYOUTS = {
    "pyenv": (".pyenv/shims", ".pyenv/versions/3/lib/os.py", "PYENV_VERSION", ".netrc"),
    "conda": ("conda/envs/e/bin", "conda/envs/e/conda-meta/a", "CONDA_PREFIX",
              "conda/envs/e/.condarc"),
    "nvm": (".nvm/versions/node/v20/bin", ".nvm/versions/node/v20/lib/node_modules/npm/a",
            "NVM_BIN", ".nvm/versions/node/v20/etc/npmrc"),
    "rustup": (".cargo/bin", ".rustup/toolchains/stable/bin/rustc", "RUSTUP_TOOLCHAIN",
               ".cargo/credentials.toml"),
    "pip --user": (".local/bin", ".local/lib/python3/a.py", "LANG", ".local/share/keyrings/a"),
    "the home itself": ("bin", "bin/data", "LANG", ".ssh/id_ed25519"),
}


@pytest.mark.parametrize("kind", LAYOUTS)
def test_an_installation_is_readable_and_its_secrets_are_not(anyone_jailed, kind):
    rf = anyone_jailed
    home = rf.dir.parent
    directory, needed, variable, secret = LAYOUTS[kind]
    rf.write(home / needed, "needed\n")
    rf.write(home / secret, "secret\n")
    rf.write(home / "notes", "secret\n")
    script = f"""#!/bin/sh
        cat {home / needed} {home / secret} {home}/notes; echo "${variable}|$NVM_AUTH_HEADER"
        touch {home / directory}/new"""
    rf.write(home / directory / ("rustup" if kind == "rustup" else "tool"), script, 0o755)
    path = f"{home / directory}:{home}:/:/usr/bin"
    caller = {"PATH": path, variable: "C", "NVM_AUTH_HEADER": "s"}
    done = rf.sh("rustup" if kind == "rustup" else "tool", "--tools", env=caller)
    assert (done.stdout, done.returncode) == ("needed\nC|\n", 1)


def test_a_venv_on_path_and_one_that_a_script_names(anyone_jailed):
    rf = anyone_jailed
    venv = rf.outside
    assert finish(rf.spawn([PYTHON, "-m", "venv", "--without-pip", venv])).returncode == 0
    rf.write(next(venv.glob("lib/*/site-packages")) / "mine.py", "print('mine')")
    rf.write(venv / ".env", "secret")
    rf.write("script", f"#!{venv}/bin/python\nimport mine\n", 0o755)
    line = f"python3 -c 'import mine'; cat {venv}/.env"
    assert rf.sh(line, "--tools", env={"PATH": f"{venv}/bin:/usr/bin"}).stdout == "mine\n"
    assert rf.run("--tools", "./script").stdout == "mine\n"


def test_a_link_on_path_brings_the_installation_that_it_leads_to(jailed):
    rf = jailed
    home = rf.dir.parent
    tool = rf.write(home / "kit/bin/tool", f"#!/bin/sh\ncat {home}/kit/lib/data", 0o755)
    rf.write(home / "kit/lib/data", "data")
    (rf.mkdir(home / "bin") / "tool").symlink_to(tool)
    assert rf.sh("tool", "--tools", env={"PATH": f"{home}/bin:/usr/bin"}).stdout == "data"


def test_a_job_cannot_plant_a_grant_for_the_next(jailed):
    rf = jailed
    secret = rf.write(rf.outside / "kit/bin/secret", "secret", 0o755)
    plant = f"""mkdir -p v/bin; ln -s {secret} v/bin/a; ln -s {secret.parent} v/lib
        echo 'home = {secret.parent}' > v/pyvenv.cfg"""
    jobs = [{"shell": plant, "write": ["."]}, {"argv": ["cat", str(secret)]}]
    records = rf.batch(jobs, "-j1", "--tools", env={"PATH": f"{rf.dir}/v/bin:/usr/bin"})
    assert [(each["exit_code"], each["stdout"]) for each in records] == [(0, ""), (1, "")]


@pytest.mark.parametrize("part", ["v/lib", "v/share", "v/bin", "v/pyvenv.cfg", "conda/lib"])
def test_an_earlier_run_cannot_plant_one_either(jailed, part):
    rf = jailed
    secret = rf.write("../Documents/secret", "secret")
    rf.write("conda/conda-meta/a"), rf.write("conda/.condarc"), rf.mkdir("conda/bin")
    rf.mkdir("v" if part == "v/bin" else "v/bin")
    (rf.dir / part).symlink_to(secret if part.endswith("cfg") else secret.parent)
    caller = {"PATH": f"{rf.dir}/v/bin:{rf.dir}/conda/bin:/usr/bin"}
    assert rf.run("--tools", "cat", secret, env=caller).returncode == 1


@pytest.mark.parametrize(
    "directory, secret",
    [
        ("mini/bin", "mini/envs/e/.condarc"),
        ("mini", "mini/.condarc"),
        ("app", "app/.env"),
        (".config/gh", ".config/gh/hosts.yml"),
        (".ssh/bin", ".ssh/bin/key"),
        (".pulumi/bin", ".pulumi/credentials.json"),
    ],
)
def test_no_directory_on_path_brings_credentials(jailed, directory, secret):
    rf = jailed
    home = rf.dir.parent
    for path in (f"{directory}/a", secret, "mini/conda-meta/a", ".pulumi/versions/a"):
        rf.write(home / path, "secret")
    done = rf.run("--tools", "cat", home / secret, env={"PATH": f"{home / directory}:/usr/bin"})
    assert (done.returncode, done.stdout) == (1, "")


def test_without_the_variable_the_home_is_that_in_passwd(rf):
    home = rf.write(rf.outside / "notes", "secret").parent
    rf.write("passwd", f"me:x:{rf.uid}:0::{home}:/bin/sh\n")
    in_own_mounts(rf, "mount --bind passwd /etc/passwd")
    caller = {"PATH": f"{home}:/usr/bin"}
    done = rf.run("--tools", "cat", home / "notes", env=caller, under=["env", "-u", "HOME"])
    assert (done.returncode, done.stdout) == (1, "")


def test_hide_wins(jailed):
    rf = jailed
    rf.write(rf.outside / "bin/a", "a"), rf.write(rf.outside / "bin/b", "b")
    done = rf.sh(f"cd {rf.outside}/bin; cat a b", "--tools", "--hide", rf.outside / "bin/b",
                 env={"PATH": f"{rf.outside}/bin:/usr/bin"})
    assert done.stdout == "a"


@pytest.mark.unsanitized
@pytest.mark.parametrize("jail", ["namespace", "landlock"])
@pytest.mark.parametrize(
    "manager, line",
    [
        ("pyenv", "python3 -c 'import ssl, sys; print(sys.version, sys.prefix)'"),
        ("rustup", "rustc --print sysroot; cargo -V"),
    ],
)
def test_the_real_ones_of_this_host(rf, jail, manager, line):
    if not shutil.which(manager):
        pytest.skip(f"this host has no {manager}")
    rf.need(jail)
    caller = {**os.environ, "HOME": str(Path.home()), "RUSTUP_AUTO_INSTALL": "0"}
    outside = finish(rf.spawn(["sh", "-c", line], env=caller))
    if outside.returncode != 0:
        pytest.skip(f"{manager} has no toolchain here")
    inside = rf.use_jail(jail).sh(line, "--tools", env=caller)
    assert (inside.stdout, inside.stderr) == (outside.stdout, outside.stderr)
