#include "shim/explain/examiner.hpp"

#include <fcntl.h>
#include <algorithm>
#include <array>
#include "core/os/os.hpp"
#include "core/policy/breadth.hpp"
#include "core/policy/draft.hpp"
#include "core/support/text.hpp"

namespace ringfence {

namespace {

/// Many programs probe these paths and work without them, so denials there are not reported.
constexpr std::array kOptionalPaths{"/sys/fs/cgroup",           "/sys/fs/selinux", "/sys/kernel/mm",
                                    "/sys/devices/system/node", "/run/nscd",       "/var/run/nscd",
                                    "/run/systemd/userdb",      "/dev/tty"};

const char* access_name(AccessKind kind) {
  if (kind >= AccessKind::set_metadata) return "write";
  return kind == AccessKind::execute ? "execute" : kind == AccessKind::connect ? "connect" : "read";
}

std::string whole_path(const PathAccess& access) {
  return join_path(access.directory, access.path);
}

std::size_t count_entries(int directory, const std::string& path) {
  const auto entries = list_directory(directory, path);
  return entries ? entries->size() : 0;
}

}  // namespace

bool Examiner::is_too_broad_for_hint(std::string_view directory) const {
  return is_too_broad_to_suggest(directory, context_.launch.home);
}

bool Examiner::is_ignorable(const std::string& path, AccessKind kind) const {
  const auto holds_it = [&](std::string_view directory) { return is_within(path, directory); };
  if (std::ranges::any_of(kOptionalPaths, holds_it) ||
      std::ranges::any_of(context_.view.outputs, holds_it))
    return true;
  if (kind >= AccessKind::set_metadata && path.find("/__pycache__") != std::string::npos)
    return true;
  return path.starts_with("/tmp/hsperfdata_") ||
         (context_.view.has_root() && context_.host.tree.base.shows(path));
}

std::vector<Examiner::HostPath> Examiner::host_paths(const PathAccess& access,
                                                     const ResolvedPath& seen) const {
  using Via = HostPath::Via;
  const std::string& home = context_.prepared.home;
  const std::string& directory = context_.launch.job.cwd;
  const std::string& user_home = context_.launch.home;
  const bool is_displaced = context_.is_displaced();
  if (is_displaced && access.is_relative() && is_within(access.directory, home))
    return {{normal_path(join_path(moved_path(access.directory, home, directory), access.path)),
             Via::directory}};

  if (is_within(seen.path, kUngrantedCwd))
    return {{moved_path(seen.path, kUngrantedCwd, directory)}};

  std::vector<HostPath> names;
  const ViewEntry* cover = context_.view.covering(seen.path);
  if (cover != nullptr) {
    if (!cover->source.path.empty() && cover->kind != EntryKind::generated)
      names.push_back({cover->host_path_of(seen.path)});
    // A job can read all that its layers show.
    if (cover->stack != nullptr && access.kind >= AccessKind::set_metadata) {
      for (std::string& path : context_.view.host_paths_of(seen.path))
        names.push_back({std::move(path)});
    }
  } else if (is_beneath(seen.path, home)) {
    if (is_displaced && directory != user_home)
      names.push_back({moved_path(seen.path, home, directory), Via::directory});
    // Programs rebuild their caches, so the host's ~/.cache is not missed.
    if (!user_home.empty() && !is_within(seen.path, home + "/.cache"))
      names.push_back({moved_path(seen.path, home, user_home), Via::home});
  } else {
    names.push_back({seen.path});
  }
  return names;
}

/// Whether the job lists a directory that has more entries on the host. That happens in a skeleton
/// directory, and in a private home that replaces the caller's working directory.
bool Examiner::lists_less_than_host(const PathAccess& access, const ResolvedPath& seen) const {
  if (access.kind != AccessKind::read || !seen.mode || !S_ISDIR(*seen.mode)) return false;
  const ViewEntry* cover = context_.view.covering_or_base(seen.path);
  const bool replaces_cwd =
      context_.is_displaced() && access.is_relative() && seen.path == context_.prepared.home;
  const bool is_skeleton = cover == nullptr ||
                           (cover->kind == EntryKind::staging && cover->access == Access::none) ||
                           (cover->kind == EntryKind::scratch && cover->destination != seen.path &&
                            has_beneath(context_.view.entries, seen.path));
  if (!replaces_cwd && !(is_skeleton && context_.host.has_namespaces())) return false;
  const auto place =
      find_file({context_.host.tree.files()}, replaces_cwd ? context_.launch.job.cwd : seen.path);
  return place && count_entries(descriptor_of(*place), ".") > count_entries(AT_FDCWD, seen.path);
}

/// Examines a write in /proc. Init checks its own /proc/self in place of the job's, since the files
/// have the same modes and lie on the same mount.
std::optional<DeniedAccess> Examiner::examine_in_proc(const PathAccess& access) const {
  const std::string path = normal_path(whole_path(access));
  const auto names = split(path, '/');
  if ((access.kind != AccessKind::change && access.kind != AccessKind::save) || names.size() < 3 ||
      names[0] != "proc")
    return std::nullopt;
  if (names.back() == "coredump_filter") return std::nullopt;  // Java probes it.
  const bool is_own = names[1].ends_with("self") || to_number<pid_t>(names[1]);
  const std::string like = is_own ? join_path("self", names.back()) : path;
  struct stat status {};
  if (fstatat(context_.proc, like.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode) || (status.st_mode & S_IWUSR) == 0 || (!is_own && geteuid() != 0))
    return std::nullopt;
  const bool has_mounts = context_.host.has_namespaces();
  if (is_own && has_mounts && !is_on_read_only_mount("/proc")) return std::nullopt;
  return DeniedAccess{
      "write", is_own ? "/proc/" + like : path, {is_own && !has_mounts ? "--jail namespace" : ""}};
}

std::optional<DeniedAccess> Examiner::examine(const PathAccess& access) {
  constexpr std::size_t kMostDirectoriesKept = 1024;
  const auto seen = context_.find(whole_path(access), access.follows);
  if (!seen) return examine_in_proc(access);
  if (context_.allows(access.kind, *seen) && !lists_less_than_host(access, *seen)) {
    if (!context_.host.has_namespaces() && seen->mode && S_ISDIR(*seen->mode) &&
        directories_looked_at_.size() < kMostDirectoriesKept)
      directories_looked_at_.insert(seen->path);
    return std::nullopt;
  }
  for (const HostPath& name : host_paths(access, *seen)) {
    if (is_ignorable(name.path, access.kind)) continue;
    const auto needed = host_allows(context_.host, access.kind, name.path, access.follows);
    if (!needed) continue;
    // A stat of a broad directory only leads to some path in it, which is reported instead.
    if (access.kind == AccessKind::look && needed->is_directory() &&
        is_too_broad_for_hint(needed->path))
      continue;
    const bool is_secret = is_among_secrets(name.path, context_.launch.home);
    return DeniedAccess{access_name(access.kind), name.path,
                        is_secret ? Cure() : cure_for(access.kind, name, *seen, *needed),
                        access.kind == AccessKind::look && needed->is_directory()};
  }
  return examine_beside_mounts(access, *seen);
}

std::optional<DeniedAccess> Examiner::examine_upwards(std::string_view directory,
                                                      std::string_view name) {
  for (; directory != "/"; directory = parent_path(directory)) {
    const std::string path = join_path(directory, name);
    if (host_allows(context_.host, AccessKind::look, path, true))
      return examine({AccessKind::read, path});
  }
  return std::nullopt;
}

/// Landlock refuses a link or rename that would give the job more rights to a file than it has.
std::optional<DeniedAccess> Examiner::examine_link_by_rules(const ResolvedPath& source,
                                                            const ViewEntry* from,
                                                            const ViewEntry* to) const {
  if (to == nullptr || (from != nullptr && from->is_writable()) || context_.is_scratch(source.path))
    return std::nullopt;
  const auto file = host_allows(context_.host, AccessKind::change, source.path, false);
  if (!file || file->identity.device != to->source.identity.device) return std::nullopt;
  const std::string directory(parent_path(source.path));
  return DeniedAccess{"write", source.path,
                      is_too_broad_for_hint(directory) ? Cure() : Cure{"", "--write", directory}};
}

std::optional<DeniedAccess> Examiner::examine_new_directory(
    const std::string& directory, std::span<const std::string> arguments) {
  for (const std::string& argument : arguments) {
    if (!argument.starts_with('/') || !is_within(normal_path(argument), directory)) continue;
    for (std::string path = normal_path(argument); path != directory; path = parent_path(path)) {
      if (auto denied = examine({AccessKind::add, path})) return denied;
    }
    return std::nullopt;
  }
  return examine({AccessKind::read, directory});
}

/// Examines a link or rename into an overlay or staging directory. Each is a separate file system,
/// so nothing can be moved in from another mount, and no host directory can be renamed in it.
std::optional<DeniedAccess> Examiner::examine_move_into_layer(const ResolvedPath& source,
                                                              const ViewEntry* from,
                                                              const std::string& target,
                                                              bool is_same_mount) const {
  if (from == nullptr || from->source.path.empty()) return std::nullopt;
  const std::string on_host = from->host_path_of(source.path);
  const auto place = host_allows(context_.host, AccessKind::look, on_host, false);
  if (!place || (is_same_mount && !place->is_directory())) return std::nullopt;
  std::string_view shared = parent_path(on_host);
  while (!is_within(target, shared)) shared = parent_path(shared);
  return DeniedAccess{
      "write", is_same_mount ? on_host : target,
      is_too_broad_for_hint(shared) ? Cure() : Cure{"", "--write", std::string(shared)}};
}

/// With --mount /src/a:/in/a, a job may look for /in/b. If the host has /src/b, this reports it.
std::optional<DeniedAccess> Examiner::examine_beside_mounts(const PathAccess& access,
                                                            const ResolvedPath& seen) const {
  const std::string directory(parent_path(seen.path));
  if (seen.mode || access.kind >= AccessKind::set_metadata ||
      context_.view.covering(directory) != nullptr)
    return std::nullopt;
  for (const auto& [path, entry] : range_beneath(context_.view.entries, directory)) {
    if (entry.origin != Origin::mount || !entry.shows_host() || parent_path(path) != directory)
      continue;
    const std::string beside = join_path(parent_path(entry.source.path), last_name(seen.path));
    if (!host_allows(context_.host, access.kind, beside, access.follows)) return std::nullopt;
    const bool is_offered = !is_too_broad_for_hint(beside) && !names_credentials(last_name(beside));
    return DeniedAccess{access_name(access.kind),
                        beside,
                        {is_offered ? "--mount " + shell_quote(beside + ':' + seen.path) : ""}};
  }
  return std::nullopt;
}

std::optional<DeniedAccess> Examiner::examine_crossing(const PathAccess& from,
                                                       const PathAccess& to) const {
  const auto source = context_.find(whole_path(from), false);
  const auto target = context_.find(whole_path(to), false);
  if (!source || !target || !source->mode) return std::nullopt;
  const ViewEntry* one = context_.view.covering(source->path);
  const ViewEntry* other = context_.view.covering(target->path);
  if (!context_.host.has_namespaces()) return examine_link_by_rules(*source, one, other);
  const auto is_layered = [](const ViewEntry* entry) {
    return entry != nullptr &&
           (entry->kind == EntryKind::overlay || entry->kind == EntryKind::staging);
  };
  if (is_layered(other))
    return examine_move_into_layer(*source, one, other->host_path_of(target->path), one == other);
  if (one == other || one == nullptr || other == nullptr || !one->shows_host() ||
      !other->shows_host())
    return std::nullopt;
  if (one->source.identity.device != other->source.identity.device) return std::nullopt;

  std::string_view shared = parent_path(source->path);
  while (!is_within(target->path, shared)) shared = parent_path(shared);
  DeniedAccess denied{"write", other->host_path_of(target->path), {}};
  if (one->origin == Origin::grant && other->origin == Origin::grant &&
      !is_too_broad_for_hint(shared))
    denied.cure = {"", "--write", std::string(shared)};
  return denied;
}

Cure Examiner::cure_for(AccessKind kind, const HostPath& name, const ResolvedPath& seen,
                        const FoundFile& needed) {
  const bool writes = kind >= AccessKind::set_metadata;
  const bool has_mounts = context_.host.has_namespaces();
  // No cure is offered for a path that is hidden on purpose, or for a path that is granted already,
  // where the access must need a privilege that no job has.
  if (const ViewEntry* cover =
          name.via == HostPath::Via::itself ? context_.view.covering_or_base(seen.path) : nullptr) {
    const bool opens_no_devices = needed.type == FileType::device && !cover->opens_devices();
    const bool is_shown = cover->kind == EntryKind::host && !opens_no_devices;
    const bool is_private_setting = cover->origin == Origin::base && is_within(seen.path, "/etc");
    if (cover->is_withheld() ||
        (!cover->is_scratch() && (cover->origin == Origin::mount || cover->origin == Origin::root)))
      return {};
    if (is_shown && kind == AccessKind::connect && !has_mounts) return {"--jail namespace"};
    if (is_shown &&
        (cover->is_writable() || (!writes && !is_private_setting && kind != AccessKind::connect)))
      return {};
  }
  if (!has_mounts && is_within(needed.path, "/dev") && needed.path.find("/pt") != std::string::npos)
    return {"--jail namespace"};

  Cure cure =
      writes ? cure_for_writing(kind, name.path, needed) : cure_for_reading(kind, name.path);
  if (cure.text().empty() || cure.options == "--tools") return cure;
  if (kind == AccessKind::connect && !has_mounts) cure.options = "--jail namespace";
  if (name.via == HostPath::Via::directory) {
    cure.options +=
        (cure.options.empty() ? "--cwd " : " --cwd ") + shell_quote(context_.launch.job.cwd);
  } else if (name.via == HostPath::Via::home) {
    const bool can_be_mounted =
        has_mounts && !cure.grant.empty() && cure.path.find(':') == std::string::npos;
    if (!can_be_mounted)
      return {cure.options + (cure.options.empty() ? "--env HOME" : " --env HOME"), cure.grant,
              cure.path};
    const std::string point = moved_path(cure.path, context_.launch.home, kPrivateHome);
    return {"--mount " + shell_quote(cure.path + ':' + point + (writes ? ":write" : ""))};
  }
  return cure;
}

Cure Examiner::cure_for_reading(AccessKind kind, const std::string& path) {
  if (tools_would_grant(path)) return {"--tools"};
  std::string_view grant = path;
  const std::string installation = installation_of(path);
  const std::string directory(parent_path(path));
  if (const std::size_t at = path.find("/.git");
      at != std::string::npos && at > 0 && is_within(path, path.substr(0, at + 5))) {
    grant = grant.substr(0, at);
  } else if (kind == AccessKind::execute || last_name(path) == "pyvenv.cfg") {
    grant = kind == AccessKind::execute ? installation : directory;
  } else if (directories_looked_at_.contains(directory) &&
             !has_beneath(context_.view.entries, directory)) {
    // Offer the whole directory, or each run with `explain` would reveal only one more file. In the
    // `namespace` jail, the stat of the directory would itself have been denied.
    grant = directory;
  }
  if (is_too_broad_for_hint(grant)) grant = path;
  return is_too_broad_for_hint(grant) ? Cure() : Cure{"", "--read", std::string(grant)};
}

Cure Examiner::cure_for_writing(AccessKind kind, const std::string& path,
                                const FoundFile& needed) const {
  const bool has_mounts = context_.host.has_namespaces();
  // Without mounts the job has no private /tmp, so offer the host's although it is broad.
  const bool is_shared_scratch = !has_mounts && is_among(needed.path, "/tmp /var/tmp /dev/shm");
  if (!is_too_broad_for_hint(needed.path) || is_shared_scratch) {
    const bool is_directory_above =
        kind >= AccessKind::add || (kind == AccessKind::save && needed.is_directory());
    return {"", "--write", std::string(is_directory_above ? parent_path(path) : path)};
  }
  const bool makes_it =
      kind == AccessKind::save || kind == AccessKind::add || kind == AccessKind::replace;
  if (!makes_it || is_within(path, "/dev") || is_within(path, "/sys")) return {};
  return {(has_mounts ? "--produce " : "--jail namespace --produce ") + shell_quote(path)};
}

bool Examiner::tools_would_grant(const std::string& path) {
  const Host& host = context_.host;
  if (context_.launch.job.tools || host.tree.base.shows(path)) return false;
  if (!toolchains_) {
    const HostFiles files = host.tree.files();
    toolchains_ = find_toolchains({files, context_.view.untrusted, &host.write_history},
                                  host.tree.base, context_.launch, context_.launch.home);
  }
  return member_at_or_above(toolchains_->paths, path) != nullptr;
}

std::string Examiner::installation_of(const std::string& program) const {
  const std::string_view directory = parent_path(program);
  const bool has_one =
      is_among(last_name(directory), "bin shims") && !is_too_broad_for_hint(parent_path(directory));
  return has_one ? std::string(parent_path(directory)) : program;
}

}  // namespace ringfence
