#include "shim/explain/job_context.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <algorithm>
#include "core/os/os.hpp"
#include "core/os/privileges.hpp"
#include "core/support/path.hpp"

namespace ringfence {

namespace {

bool has_permission(int directory, const std::string& path, int mode, bool with_capabilities) {
  if (mode == F_OK) return true;
  std::optional<CapabilityPause> pause;
  if (!with_capabilities) pause.emplace();
  return faccessat(directory, path.c_str(), mode, AT_EACCESS) == 0;
}

/// Whether the `landlock` jail's rules allow the access.
bool rules_allow(const JobContext& context, AccessKind kind, const std::string& path) {
  if (kind == AccessKind::look ||
      (kind == AccessKind::set_metadata && !context.host.guards_metadata) ||
      context.is_scratch(path))
    return true;
  const ViewEntry* cover = context.view.covering_or_base(path);
  if (cover == nullptr || cover->is_withheld() || kind == AccessKind::connect) return false;
  if (kind > AccessKind::connect) return cover->is_writable() || cover->kind == EntryKind::device;
  return cover->origin != Origin::base ||
         std::ranges::none_of(context.host.tree.private_files.entries(),
                              [&](const auto& entry) { return is_within(path, entry.first); });
}

/// Checks the restrictions of the `namespace` jail that access(2) does not reveal.
bool mounts_allow(const JobContext& context, AccessKind kind, const ResolvedPath& seen) {
  const ViewEntry* cover = context.view.covering_or_base(seen.path);
  if (cover != nullptr && cover->is_withheld()) return false;
  if (kind == AccessKind::set_metadata) return !is_on_read_only_mount(seen.path);
  if (cover == nullptr || cover->kind != EntryKind::host || !seen.mode) return true;
  if (kind == AccessKind::connect && context.host.landlock >= kLandlockNamedSockets &&
      !context.launch.job.all_sockets)
    return cover->is_writable() || cover->destination == seen.path;
  const bool is_device = S_ISCHR(*seen.mode) || S_ISBLK(*seen.mode);
  if (is_device && kind != AccessKind::look && !cover->opens_devices()) return false;
  return kind < AccessKind::change || cover->is_writable();
}

}  // namespace

bool is_on_read_only_mount(const std::string& path) {
  struct statvfs system {};
  return statvfs(path.c_str(), &system) == 0 && (system.f_flag & ST_RDONLY) != 0;
}

bool JobContext::is_displaced() const {
  const auto is_relative = [](const std::string& path) { return !path.starts_with('/'); };
  return view.start.empty() && std::ranges::none_of(launch.job.collect, is_relative) &&
         std::ranges::none_of(launch.files, is_relative, &FileToPlace::path);
}

bool JobContext::is_scratch(std::string_view path) const {
  if (!host.has_namespaces())
    return is_within(path, prepared.home) || is_within(path, prepared.temporary);
  const ViewEntry* cover = view.covering_or_base(path);
  return cover != nullptr && cover->is_scratch();
}

std::optional<ResolvedPath> JobContext::find(const std::string& path, bool follows,
                                             int depth) const {
  constexpr int kDeepest = 256;
  open_how how{};
  how.flags = static_cast<unsigned>(O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW));
  how.resolve = RESOLVE_NO_MAGICLINKS;
  const Fd file(static_cast<int>(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
  if (struct stat status{}; file && fstat(file.get(), &status) == 0) {
    auto real = read_link(proc, "self/fd/" + std::to_string(file.get()));
    if (!real || is_within(*real, "/proc")) return std::nullopt;
    return ResolvedPath{std::move(*real), status.st_mode};
  }
  if ((errno != ENOENT && errno != EACCES) || depth > kDeepest || path == "/") return std::nullopt;

  const std::string tidy = tidy_path(path);
  const auto directory = find(std::string(parent_path(tidy)), true, depth + 1);
  if (!directory) return std::nullopt;
  std::string missing = normal_path(join_path(directory->path, last_name(tidy)));
  if (directory->mode && follows) {
    if (const auto target = read_link(AT_FDCWD, missing))
      return find(join_path(directory->path, *target), true, depth + 1);
  }
  return ResolvedPath{std::move(missing), {}};
}

bool JobContext::allows(AccessKind kind, const ResolvedPath& seen) const {
  const auto permission = permission_for(kind, seen.mode.has_value());
  if (!permission) return kind == AccessKind::add;
  const std::string subject(permission->of_directory ? parent_path(seen.path) : seen.path);
  const bool jail_allows =
      host.has_namespaces() ? mounts_allow(*this, kind, seen) : rules_allow(*this, kind, subject);
  return jail_allows && has_permission(AT_FDCWD, subject, permission->mode, false);
}

bool JobContext::allows(AccessKind kind, const std::string& path) const {
  const auto seen = find(path);
  return !seen || allows(kind, *seen);
}

std::optional<FoundFile> host_allows(const Host& host, AccessKind kind, const std::string& path,
                                     bool follows) {
  const HostFiles files = host.tree.files();
  const auto find_directory = [&] { return find_file({files}, std::string(parent_path(path))); };
  auto place = follows ? find_file({files}, path) : find_directory();
  if (place && !follows) place = files.find_in(&*place, std::string(last_name(path)));
  if (!place && place.error().code != ENOENT) return std::nullopt;
  const auto permission = permission_for(kind, static_cast<bool>(place));
  if (!permission) return std::nullopt;
  if (permission->of_directory) place = find_directory();
  if (!place) return std::nullopt;

  const bool is_root = geteuid() == 0;
  const bool fits_its_type = kind == AccessKind::execute
                                 ? place->type == FileType::file
                                 : (kind != AccessKind::change && kind != AccessKind::save) ||
                                       permission->of_directory || !place->is_directory();
  if (!fits_its_type || (kind == AccessKind::set_metadata && !is_root && !place->is_ours))
    return std::nullopt;
  if (!has_permission(host.tree.root.get(), from_root(place->path), permission->mode, is_root))
    return std::nullopt;
  return std::move(*place);
}

}  // namespace ringfence
