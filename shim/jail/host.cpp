#include "shim/jail/host.hpp"

#include <sys/prctl.h>

#include <algorithm>

#include "core/os/landlock.hpp"
#include "core/os/os.hpp"
#include "core/os/privileges.hpp"
#include "core/policy/base_views.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/jail/seccomp.hpp"
#include "shim/mounts/root_tree.hpp"

namespace ringfence {
namespace {

Fallible<> open_root(Host& host) {
  host.tree.root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH | O_DIRECTORY));
  return Ok{};
}

std::string temporary_directory() {
  const auto real = real_path(environment_variable("TMPDIR").value_or("/tmp"));
  return real ? *real : "/tmp";
}

void survey(Host& host) {
  host.rescued = {host.tree.root.get(), "ringfence-rescued-"};
  host.cgroups.emplace(host.tree, host.config);
}

/// Whether the host supports an optional protection, such as Landlock. A temporary shortage is an
/// error instead, so that jobs never lose the protection by bad luck.
template <class T>
Fallible<bool> is_available(const Fallible<T>& attempt) {
  if (!attempt && is_shortage(attempt.error().code)) return attempt.error();
  return static_cast<bool>(attempt);
}

/// An idmapped mount of /etc in which root owns nothing, so root's jobs read only what anyone can.
/// Unlike masks, it needs no scan and covers later files too. Not every file system supports it.
Fd ownerless_etc() {
  const auto nobody = geteuid() == 0 ? make_nobodys_namespace() : Fd();
  if (!nobody || !*nobody || read_link(AT_FDCWD, "/etc")) return {};
  auto copy = clone_tree(AT_FDCWD, "/etc", {});
  return copy && map_owners(copy->get(), nobody->get()) ? std::move(*copy) : Fd();
}

void find_places_for_outputs(Host& host, const std::string& temporary) {
  const int root = host.tree.root.get();
  const PrivateDirectory directory(root, ".ringfence-");
  // Make it now, before a job can, so that views can hide it. A job that needs it tries again.
  if (directory.make()) host.private_directory = directory.path();
  host.undo_log = {root, directory, host.rescued};
  host.staging_places = {
      root, {host.private_directory, temporary, join_path(host.config.user_home, ".cache")}};
}

Fallible<> enter_namespaces(Host& host, bool shows_system) {
  host.own_etc = shows_system ? ownerless_etc() : Fd();
  host.masks_etc = shows_system && !host.own_etc;
  if (host.masks_etc) host.tree.private_files.start_scan(host.tree.root.get());
  RF_CHECK(enter_user_namespace());
  RF_CHECK(open_root(host));
  RF_CHECK(host.tree.note_own_mounts());
  host.tree.host_mounts = std::move(host.tree.own_mounts);
  host.is_owner_of_proc = owns_proc();
  if (host.is_owner_of_proc && shows_system) {
    auto owner = make_namespace_owned_by_nobody();
    if (RF_TRY(is_available(owner))) host.network_owner = std::move(*owner);
  }
  return Ok{};
}

Fallible<> prepare_namespaces(Host& host, const std::string& temporary) {
  survey(host);
  find_places_for_outputs(host, temporary);
  RF_CHECK(enter_template(host.tree, std::exchange(host.own_etc, {})));
  RF_CHECK(seal_privileges());
  // Landlock ABI 1 forbids every rename between directories. The mounts suffice, so skip that ABI.
  const auto abi = landlock_abi();
  if (RF_TRY(is_available(abi)) && *abi >= kLandlockRenames) host.landlock = *abi;
  return Ok{};
}

Fallible<> prepare_without_namespaces(Host& host, const std::string& temporary) {
  host.masks_etc = host.tree.base.has_etc;
  survey(host);
  if (host.config.jail == Jail::landlock) {
    host.landlock = RF_TRY(landlock_abi());
    RF_CHECK(seal_privileges());
    host.guards_metadata = can_have_listener();
    if (!host.guards_metadata && geteuid() == 0 && !host.config.jail_was_named) {
      return Fault{
          Stage::seccomp, EBUSY,
          "this container leaves no seccomp listener for jobs, so a job run by root could change "
          "the mode of any file; run as an ordinary user, or accept that with --jail landlock"};
    }
  }
  RF_CHECK(
      checked(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), Stage::launcher, "become a subreaper"));
  if (access("/proc/self/stat", R_OK) != 0) {
    return os_error(Stage::launcher, "follow a job's processes without", "/proc");
  }
  auto scratch = OwnedDirectory::create(host.tree.root.get(), temporary, remove_tree);
  if (!scratch) {
    return Fault{Stage::scratch, scratch.error().code,
                 scratch.error().message + "; set TMPDIR to a directory that you may write"};
  }
  host.scratch.emplace(std::move(*scratch));
  host.scratch_access = MetadataSnapshot::of_access(host.scratch->path());
  return Ok{};
}

}  // namespace

Fallible<std::unique_ptr<Host>> Host::enter(Jail jail, std::optional<BaseView> base) {
  auto host = std::make_unique<Host>();
  RF_CHECK(open_root(*host));
  if (const auto entered = jail == Jail::namespaces ? enter_namespaces(*host, !base) : Ok{};
      !entered)
    return explain_namespace_failure(entered.error(), host->tree.root.get());
  host->tree.base = base ? std::move(*base) : RF_TRY(system_view(host->tree.files(), jail));
  return host;
}

Fallible<> Host::configure(Configure wanted) {
  config = std::move(wanted);
  supervisor = {getppid(), static_cast<pid_t>(config.spawning_thread), getpgid(getppid())};
  // Resolve this before the chdir below, since TMPDIR may be relative.
  const std::string temporary = temporary_directory();
  for (std::string* home : {&config.user_home, &config.account.home}) {
    if (const auto real = real_path(*home)) *home = *real;
  }
  RF_CHECK(checked(chdir("/"), Stage::launcher, "leave the working directory"));
  if (!has_namespaces()) return prepare_without_namespaces(*this, temporary);
  const auto prepared = prepare_namespaces(*this, temporary);
  return prepared ? prepared : explain_namespace_failure(prepared.error(), tree.root.get());
}

Fallible<bool> Host::refresh() {
  if (!masks_etc || tree.private_files.is_scanning()) return false;
  return tree.private_files.refresh(tree.root.get());
}

FilterProgram Host::filter_for(const SandboxSpec& spec) const {
  if (!has_namespaces())
    return landlock_jail_filter({spec.host_network, allows_own_sockets()}, supervisor);
  // Root's user namespace maps every id, so chown needs no extra rule.
  if (geteuid() == 0 && !spec.user) return namespace_jail_filter();
  FilterProgram filter = refuse_other_owners(spec.user.value_or(UserIds{geteuid(), getegid()}));
  std::ranges::copy(namespace_jail_filter(), std::back_inserter(filter));
  return filter;
}

Fallible<> Host::filter_system_calls(const SandboxSpec& spec) {
  // With `explain`, init installs no filter: its refusals would override the job's own filter, and
  // init would never be notified of them. Each job instead fails to start without its own filter.
  if (spec.is_watched) {
    seccomp = true;
    return Ok{};
  }
  const Fallible<> installed =
      checked(load_filter(filter_for(spec)), Stage::seccomp, "install the seccomp filter");
  seccomp = RF_TRY(is_available(installed));
  if (seccomp || has_namespaces()) return Ok{};
  return Fault{Stage::seccomp, installed.error().code,
               installed.error().message +
                   "; the landlock jail needs it to deny the network, so use a kernel and a "
                   "container profile that allow seccomp"};
}

ProcAccess Host::proc_access(const SandboxSpec& spec) const {
  if (!tree.base.has_home) return ProcAccess::read_only;
  if (!is_owner_of_proc) return ProcAccess::by_mode;
  // /proc/PID/net holds the network's files, so /proc/PID is read-only if the job owns them.
  return network_owner && !spec.host_network ? ProcAccess::processes_only : ProcAccess::read_only;
}

bool Host::has_its_directories() const {
  return cgroups->has_its_directories() &&
         (!scratch || MetadataSnapshot::of_access(scratch->path()).matches(scratch_access));
}

void Host::sweep_outputs() const {
  if (!has_namespaces()) return;
  undo_log.recover();
  staging_places.sweep();
}

void Host::sweep() const {
  cgroups->sweep();
  sweep_outputs();
  if (scratch)
    OwnedDirectory::sweep(tree.root.get(), std::string(parent_path(scratch->path())), remove_tree);
}

}  // namespace ringfence
