#include "core/policy/base_views.hpp"

#include <array>
#include <cerrno>

#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr std::array<const char*, 11> kSystemDirectories{"/usr",
                                                         "/etc",
                                                         "/bin",
                                                         "/sbin",
                                                         "/lib",
                                                         "/lib32",
                                                         "/lib64",
                                                         "/libx32",
                                                         "/nix/store",
                                                         "/gnu/store",
                                                         "/sys/devices/system/cpu"};
constexpr std::array<const char*, 6> kDevices{"/dev/null",   "/dev/zero",    "/dev/full",
                                              "/dev/random", "/dev/urandom", "/dev/tty"};

/// Returns nothing if the path is missing or inaccessible on this host.
Fallible<std::optional<FoundFile>> find_if_there(const FileSystem& files, const std::string& path) {
  auto place = find_file({files}, path);
  if (place) return std::optional(std::move(*place));
  const int code = place.error().code;
  if (code == ENOENT || code == EACCES || code == ENOTDIR) return std::optional<FoundFile>();
  return Fault{Stage::mount, code, "cannot find " + quote(path) + ": " + errno_text(code)};
}

Fallible<> add_system(const FileSystem& files, BaseView& base) {
  for (const char* path : kSystemDirectories) {
    auto place = RF_TRY(find_if_there(files, path));
    if (!place) continue;
    base.links.merge(place->links);
    if (base.shows(place->path)) continue;
    base.entries.push_back(
        {EntryKind::host, {.path = place->path, .type = FileType::directory}, place->path});
  }
  std::erase_if(base.links, [&](const auto& link) { return base.shows(link.first); });
  for (const char* path : kDevices) {
    if (RF_TRY(find_if_there(files, path)))
      base.entries.push_back({EntryKind::device, {.path = path}, path});
  }
  base.has_etc = true;
  return Ok{};
}

/// Adds the per-job directories and the links in /dev, which need a mount namespace.
void add_private_places(BaseView& base) {
  base.entries.push_back({EntryKind::terminals, {}, "/dev/pts", Access::write});
  base.entries.push_back({EntryKind::scratch, {}, "/tmp", Access::write});
  base.entries.push_back({EntryKind::scratch, {}, "/dev/shm", Access::write});
  base.entries.push_back({EntryKind::home, {}, kPrivateHome, Access::write});
  base.links.insert({{"/dev/ptmx", "pts/ptmx"},
                     {"/dev/fd", "/proc/self/fd"},
                     {"/dev/stdin", "/proc/self/fd/0"},
                     {"/dev/stdout", "/proc/self/fd/1"},
                     {"/dev/stderr", "/proc/self/fd/2"}});
}

/// Keeps any symlink on the host's way to /var/tmp, since grants may be named through it.
Fallible<> add_var_tmp(const FileSystem& files, BaseView& base) {
  const auto place = RF_TRY(find_if_there(files, kVarTmp));
  if (place) base.links.merge(Links(place->links));
  const std::string path = place ? place->path : kVarTmp;
  if (base.covering(path) == nullptr)
    base.entries.push_back({EntryKind::scratch, {}, path, Access::write});
  return Ok{};
}

}  // namespace

Fallible<BaseView> system_view(const FileSystem& files, Jail jail) {
  BaseView base;
  // Each job has its own copy of the first three, and /run holds the host's sockets.
  base.not_in_root = {"/tmp", "/dev", kPrivateHome, "/run"};
  // This file is often a symlink into /run, so showing /etc is not enough.
  base.network_files = {"/etc/resolv.conf"};
  if (jail != Jail::none) RF_CHECK(add_system(files, base));
  if (jail == Jail::namespaces) {
    add_private_places(base);
    RF_CHECK(add_var_tmp(files, base));
  }
  for (ViewEntry& entry : base.entries) entry.origin = Origin::base;
  return base;
}

BaseView without_system(BaseView base) {
  std::erase_if(base.entries, [](const ViewEntry& entry) {
    return entry.kind == EntryKind::host && !is_within(entry.destination, "/sys");
  });
  std::erase_if(base.links, [](const auto& link) { return !is_within(link.first, "/dev"); });
  base.has_etc = false;
  base.network_files.emplace_back("/etc/hosts");
  return base;
}

BaseView standalone_view() {
  return {.open_devices = {kDevices.begin(), kDevices.end()},
          .write_access = Access::write_no_exec,
          .write_may_be_refused = true,
          .grants_program = false,
          .has_home = false};
}

}  // namespace ringfence
