// Views applied on the real kernel, in a child that becomes a sandbox.
#include "shim/mounts/sandbox_mounts.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>

#include "core/policy/base_views.hpp"
#include "core/support/try.hpp"
#include "shim/jail/host.hpp"
#include "tests/helpers/host_probes.hpp"
#include "tests/helpers/test_directory.hpp"

namespace ringfence {
namespace {

using Act = std::function<Fallible<std::string>(const HostTree&, SandboxMounts&)>;

Fallible<std::string> act_as_sandbox(Host& host, const Act& act) {
  SandboxMounts layout(host.tree, RF_TRY(RootTree::enter(host.tree, ProcAccess::read_only)));
  return act(host.tree, layout);
}

/// What `act` returns in a sandbox with an empty base, or its fault.
std::string in_a_sandbox(const Act& act) {
  Pipe answer = std::move(*make_pipe());
  const pid_t launcher = fork();
  if (launcher == 0) {
    auto host = Host::enter(Jail::namespaces, standalone_view());
    if (host && (*host)->configure({.jail = Jail::namespaces}) &&
        clone_process(CLONE_NEWPID | CLONE_NEWNS | SIGCHLD) == 0) {
      const auto seen = act_as_sandbox(**host, act);
      (void)write_all(answer.write.get(), seen ? *seen : seen.error().message);
    }
    wait(nullptr);
    _exit(0);
  }
  answer.write.reset();
  std::string seen = *read_all(answer.read.get());
  waitpid(launcher, nullptr, 0);
  return seen;
}

TEST(SandboxMounts, AnEntryShowsItsSourceAtItsDestinationUntilTheNextViewDiffers) {
  if (!host_has_namespaces()) GTEST_SKIP() << "this host allows no user namespace with mounts";
  const TestDirectory directory;
  directory.write("one/file", "1");
  directory.write("two/file", "2");
  const std::string seen = in_a_sandbox([&](const HostTree& host,
                                            SandboxMounts& layout) -> Fallible<std::string> {
    std::string log;
    Stagings none;
    for (const auto& [name, access] :
         {std::pair{"one", Access::read}, {"two", Access::read}, {"two", Access::write}}) {
      View view{.base = &host.base};
      view.entries["/far/src"] = {
          EntryKind::host, RF_TRY(host.files().find_direct(directory / name)), "/far/src", access};
      RF_CHECK(layout.show(view, none, 1U << 20U));
      log += RF_TRY(read_file(AT_FDCWD, "/far/src/file"));
      log += open_at(AT_FDCWD, "/far/src/file", O_WRONLY) ? "w " : "r ";
      if (open_at(AT_FDCWD, directory / name, O_PATH)) log += "and under its own name ";
    }
    RF_CHECK(layout.show({.base = &host.base}, none, 1U << 20U));
    return log + (open_at(AT_FDCWD, "/far", O_PATH) ? "left" : "gone");
  });
  EXPECT_EQ(seen, "1r 2r 2w gone");
}

}  // namespace
}  // namespace ringfence
