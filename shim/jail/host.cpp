#include "shim/jail/host.hpp"

#include <sys/prctl.h>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/filesystem/root_tree.hpp"
#include "shim/jail/landlock.hpp"
#include "shim/jail/privileges.hpp"
#include "shim/jail/seccomp.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

Fallible<> open_root(Host& host) {
  host.root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH | O_DIRECTORY));
  return Ok{};
}

Fallible<> survey(Host& host) {
  if (host.bare) return Ok{};
  host.cgroups.emplace(host.root.get(), host.config.cgroup);
  if (host.config.jail == Jail::none) return Ok{};
  host.system = RF_TRY(SystemView::find(host.root.get()));
  if (host.masks_etc) RF_CHECK(host.private_files.refresh(host.root.get()));
  return Ok{};
}

/// A layer that the host lacks is left out and reported. A passing shortage must not cost it.
template <class T>
Fallible<bool> is_available(const Fallible<T>& attempt) {
  if (!attempt && is_shortage(attempt.error().code)) return attempt.error();
  return static_cast<bool>(attempt);
}

/// A copy of /etc in which root owns nothing, so that it reads just what anyone can. This needs no
/// scan, and holds for files made later too. Not every file system can do it.
Fd ownerless_etc() {
  const auto nobody = geteuid() == 0 ? make_nobodys_namespace() : Fd();
  if (!nobody || !*nobody || read_link(AT_FDCWD, "/etc")) return {};
  auto copy = clone_tree(AT_FDCWD, "/etc", {});
  return copy && map_owners(copy->get(), nobody->get()) ? std::move(*copy) : Fd();
}

Fallible<> prepare_namespaces(Host& host) {
  Fd etc = host.bare ? Fd() : ownerless_etc();
  host.masks_etc = !host.bare && !etc;
  RF_CHECK(enter_user_namespace());
  RF_CHECK(open_root(host));
  RF_CHECK(host.note_own_mounts());
  host.host_mounts = std::move(host.own_mounts);
  RF_CHECK(survey(host));
  RF_CHECK(enter_template(host, std::move(etc)));
  RF_CHECK(seal_privileges());
  // The first ABI forbids every rename between folders, which the mounts make needless.
  const auto abi = landlock_abi();
  if (RF_TRY(is_available(abi)) && *abi >= kLandlockRenames) host.landlock = *abi;
  host.seccomp = RF_TRY(is_available(install_seccomp(SeccompFilter::namespace_jail)));
  return Ok{};
}

Fallible<> prepare_without_namespaces(Host& host) {
  host.masks_etc = host.config.jail == Jail::landlock;
  RF_CHECK(survey(host));
  if (host.config.jail == Jail::landlock) {
    host.landlock = RF_TRY(landlock_abi());
    RF_CHECK(seal_privileges());
  }
  RF_CHECK(
      checked(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), Stage::launcher, "become a subreaper"));
  if (access("/proc/self/stat", R_OK) != 0) {
    return os_error(Stage::launcher, "follow a job's processes without", "/proc");
  }
  auto scratch = OwnedFolder::create(host.root.get(), host.scratch_parent, remove_tree);
  if (!scratch) {
    return Fault{Stage::scratch, scratch.error().code,
                 scratch.error().message + "; set TMPDIR to a folder that you may write"};
  }
  host.scratch.emplace(std::move(*scratch));
  return Ok{};
}

}  // namespace

Fallible<std::unique_ptr<Host>> Host::prepare(Configure config, bool bare) {
  auto host = std::make_unique<Host>();
  host->config = std::move(config);
  host->bare = bare;
  const auto temporary = real_path(environment_variable("TMPDIR").value_or("/tmp"));
  host->scratch_parent = temporary ? *temporary : "/tmp";
  if (const auto home = real_path(host->config.user_home)) host->config.user_home = *home;
  RF_CHECK(checked(chdir("/"), Stage::launcher, "leave the working directory"));
  RF_CHECK(open_root(*host));
  if (!host->has_namespaces()) {
    RF_CHECK(prepare_without_namespaces(*host));
  } else if (auto prepared = prepare_namespaces(*host); !prepared) {
    return explain_namespace_failure(prepared.error(), host->root.get());
  }
  return host;
}

Fallible<> Host::refresh() {
  if (!masks_etc) return Ok{};
  const bool changed = RF_TRY(private_files.refresh(root.get()));
  if (!changed || !has_namespaces()) return Ok{};
  Fallible<> renewed = renew_template_etc(*this);
  // Half-masked, /etc must not reach a cell: make the next refresh start over.
  if (!renewed) private_files = {};
  return renewed;
}

void Host::sweep() const {
  if (cgroups) cgroups->sweep();
  if (scratch) OwnedFolder::sweep(root.get(), scratch_parent, remove_tree);
}

Fallible<> Host::note_own_mounts() {
  own_mounts = RF_TRY(open_at(root.get(), "proc/self/ns/mnt", O_RDONLY));
  return Ok{};
}

}  // namespace ringfence
