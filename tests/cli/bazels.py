"""The releases of Bazel that the tests use, and what each needs to build with no network."""

import os
import re
from pathlib import Path

DEBIANS = Path("/usr/share/bazel")
# tools/scripts/test-hosts names conda environments here, each with its install base in `base`.
FROM_CONDA = [Path(line) for line in os.environ.get("RINGFENCE_BAZELS", "").splitlines()]
INSTALL_BASES = [DEBIANS, *(prefix / "base" for prefix in FROM_CONDA)]

FOR_DEBIANS = {
    "WORKSPACE": "",
    "rules_cc/WORKSPACE": "",
    "rules_cc/cc/BUILD": "",
    "rules_cc/cc/defs.bzl": "".join(
        f"def {rule}(**given):\n    native.{rule}(**given)\n"
        for rule in "cc_library cc_binary cc_test cc_import cc_toolchain cc_toolchain_suite".split()
    ),
    "coverage/WORKSPACE": "",
    "coverage/BUILD": """
[filegroup(name = name, srcs = ["BUILD"], visibility = ["//visibility:public"])
 for name in ("coverage_report_generator", "lcov_merger")]
""",
    ".bazelignore": "rules_cc\ncoverage\n",
}


def prepare_for_debians(rf):
    """Writes stand-ins for what Bazel would fetch, and returns the options that name them."""
    for name, text in FOR_DEBIANS.items():
        rf.write(name, text)
    return [
        "--experimental_repository_disable_download",
        f"--override_repository=rules_cc={rf.dir}/rules_cc",
        f"--override_repository=remote_coverage_tools={rf.dir}/coverage",
        f"--override_repository=rules_java={DEBIANS}/rules/java",
        f"--override_repository=bazel_skylib={DEBIANS}/tools/skylib",
    ]


def prepare_for_modules(rf, base):
    """The same for a Bazel that has modules."""
    stubs = rf.mkdir(f"../outside/modules-{base.parent.name}")
    rf.write("MODULE.bazel")
    wanted = (base / "embedded_tools/MODULE.bazel").read_text()
    for name in re.findall(r'^bazel_dep\(name = "(.+?)"(?!.*repo_name = None)', wanted, re.M):
        rf.write(stubs / name / "MODULE.bazel", f'module(name = "{name}")')
    for package in ("BUILD", "cpu", "os"):
        (stubs / "platforms" / package).symlink_to(base / "platforms" / package)
    rf.write(stubs / "platforms/host/BUILD", HOST_PLATFORM)
    rf.write(stubs / "platforms/host/constraints.bzl", f"HOST_CONSTRAINTS = {HOST_CONSTRAINTS}")
    if (stubs / "rules_shell").exists():
        rf.write(stubs / "rules_shell/shell/BUILD")
        rf.write(stubs / "rules_shell/shell/sh_binary.bzl", SH_BINARY)
    options = ["--repository_disable_download", "--lockfile_mode=off", f"--registry=file://{stubs}"]
    return options + [f"--override_module={each.name}={each}" for each in stubs.iterdir()]


HOST_CONSTRAINTS = ["@platforms//os:linux", "@platforms//cpu:x86_64"]
HOST_PLATFORM = f"""
package(default_visibility = ["//visibility:public"])
platform(name = "host", constraint_values = {HOST_CONSTRAINTS})
filegroup(name = "constraints_lib")
"""
SH_BINARY = "def sh_binary(name, srcs, **rest):\n    native.filegroup(name = name, srcs = srcs)"
