#include "shim/init/job_files.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "core/job/bounds.hpp"
#include "core/os/os.hpp"
#include "core/os/privileges.hpp"
#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/mounts/entry_mount.hpp"

namespace ringfence {
namespace {

Fallible<Fd> create_file(int root, const std::string& path) {
  const Fd directory = RF_TRY(make_directories(root, std::string(parent_path(path)), 0755));
  const std::string name(last_name(path));
  // An overlay may already show a host file of that name.
  unlinkat(directory.get(), name.c_str(), 0);
  return open_at(directory.get(), name, O_WRONLY | O_CREAT | O_EXCL);
}

Fallible<> fill(const Fd& file, const FileToPlace& wanted, int exchange, std::uint64_t offset) {
  if (RF_TRY(copy_range(exchange, offset, wanted.size, file.get())) != wanted.size)
    return os_error(Stage::file, "copy a file", {}, ENODATA);
  return checked(fchmod(file.get(), wanted.executable ? 0755 : 0644), Stage::file, "set its mode");
}

/// Without namespaces, init could read the private files of /etc that the job could not.
bool is_withheld_by_rules(const Host& host, const View& view, std::string_view path) {
  if (host.config.jail != Jail::landlock || view.covering(path) != nullptr) return false;
  return std::ranges::any_of(host.tree.private_files.entries(),
                             [&](const auto& entry) { return is_within(path, entry.first); });
}

/// Empty unless `path` is a regular file. No symlink is followed, since the job may have made it.
Fallible<std::optional<CollectedSize>> collect_file(int root, const std::string& path,
                                                    std::uint64_t keep, int exchange) {
  const auto handle = open_without_links(root, path);
  struct stat status {};
  if (handle) RF_CHECK(checked(fstat(handle->get(), &status), Stage::file, "inspect", path));
  if (handle && !S_ISREG(status.st_mode)) return std::optional<CollectedSize>();
  const auto file =
      handle ? open_at(AT_FDCWD, fd_path(handle->get()), O_RDONLY | O_NONBLOCK) : handle.error();
  if (!file && is_out_of_reach(file.error().code)) return std::optional<CollectedSize>();
  RF_CHECK(file);
  // Of a file that is too large, keep the start and the end, as for a stream.
  const auto size = static_cast<std::uint64_t>(status.st_size);
  const std::uint64_t tail = size > keep ? keep / 2 : 0;
  const std::uint64_t wanted = std::min(size, keep);
  std::uint64_t kept = RF_TRY(copy_range(file->get(), 0, wanted - tail, exchange));
  kept += RF_TRY(copy_range(file->get(), size - tail, tail, exchange));
  // A kernel file, as in /sys, may hold fewer bytes than its size says.
  return std::optional(CollectedSize{size <= keep ? kept : size, kept});
}

}  // namespace

std::string in_jail(const PreparedJail& prepared, const std::string& path) {
  if (prepared.home.empty() || !is_within(path, kPrivateHome)) return path;
  return moved_path(path, kPrivateHome, prepared.home);
}

Fallible<> give_files(const Launch& launch, const View& view, const PreparedJail& prepared,
                      int exchange) {
  if (launch.files.empty()) return Ok{};
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  std::uint64_t offset = 0;
  for (std::size_t index = 0; index < launch.files.size(); ++index) {
    const FileToPlace& wanted = launch.files[index];
    const std::string& path = view.files.at(index);
    const auto file = view.entries.contains(path)
                          ? open_at(prepared.given_files, given_file_name(path), O_WRONLY)
                          : create_file(root.get(), in_jail(prepared, path));
    if (const auto filled = file ? fill(*file, wanted, exchange, offset) : file.error(); !filled) {
      const int code = filled.error().code;
      return Fault{Stage::scratch, code,
                   "cannot give the job the file " + quote(wanted.path) + ": " + errno_text(code) +
                       (code == ENOSPC ? "; raise tmp_size" : "")};
    }
    offset += wanted.size;
  }
  RF_CHECK(checked(ftruncate(exchange, 0), Stage::file, "empty a file in memory"));
  return checked(lseek(exchange, 0, SEEK_SET), Stage::file, "rewind a file in memory");
}

Fallible<> check_home_links(const View& view, const PreparedJail& prepared) {
  for (const Links* links : {&view.links, &view.home_links}) {
    for (const auto& [link, target] : range_beneath(*links, kPrivateHome)) {
      if (struct stat status{};
          lstat(in_jail(prepared, link).c_str(), &status) == 0 || errno != ENOENT)
        continue;
      return Fault{Stage::produce, ENOENT,
                   "it removed " + quote(moved_path(link, kPrivateHome, "~")) +
                       ", which was only a symlink to " + quote(target) +
                       ", so that is unchanged; use the real path, or add --env HOME"};
    }
  }
  return Ok{};
}

Fallible<> collect_files(const Host& host, const Launch& launch, const View& view,
                         const PreparedJail& prepared, int exchange, Report& report) {
  if (view.collect.empty()) return Ok{};
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  // Drop capabilities, so that init reads only what the job could.
  std::optional<CapabilityPause> pause;
  if (host.config.jail != Jail::none) pause.emplace();
  std::uint64_t room = kMostCollectedBytes;
  for (const std::string& path : view.collect) {
    const bool is_withheld = path.empty() || is_withheld_by_rules(host, view, path);
    const auto size =
        is_withheld
            ? std::optional<CollectedSize>()
            : collect_file(root.get(), in_jail(prepared, path),
                           std::min(launch.job.output_keep.value_or(kDefaultFileKeep), room),
                           exchange);
    if (!size) return os_error(Stage::output, "collect", path, size.error().code);
    if (*size) room -= (*size)->kept;
    report.collected.push_back(*size);
  }
  return Ok{};
}

Fallible<> check_collected_whole(const Launch& launch, const View& view,
                                 const PreparedJail& prepared, const FilesBeingWritten& cut_short,
                                 const Report& report) {
  for (std::size_t index = 0; index < report.collected.size(); ++index) {
    const auto& size = report.collected[index];
    if (!size) continue;
    if (struct stat status{}; report.measured.leftovers > 0U &&
                              stat(in_jail(prepared, view.collect[index]).c_str(), &status) == 0 &&
                              cut_short.contains(status)) {
      return Fault{Stage::produce, EINVAL,
                   "cannot collect " + quote(launch.job.collect[index]) +
                       " whole: a process that the job left running was still writing it; wait for "
                       "that process in the job, or raise --grace"};
    }
    if (launch.job.output_keep || size->kept == size->bytes) continue;
    return Fault{Stage::produce, EFBIG,
                 "cannot collect " + quote(launch.job.collect[index]) +
                     " whole: a file may have 64 MiB, and all together 256 MiB; produce it "
                     "instead, or set output_keep to keep only its two ends"};
  }
  return Ok{};
}

}  // namespace ringfence
