#include "shim/filesystem/publication.hpp"

#include <dirent.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdio>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/filesystem/output_check.hpp"
#include "shim/posix/file_identity.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostDiscarded = 20;
constexpr std::size_t kLongestDiscardedName = 1024;

Fault not_published(const std::string& output, const Fault& why) {
  return {Stage::produce, why.code, "cannot publish " + quote(output) + ": " + why.message};
}

/// A job that ignores a failed write exits 0 with half a file, and leaves the disk as it found it
/// then. A write can fail while a few blocks are still free.
Fallible<> check_room(const Staging& staging) {
  constexpr std::uint64_t kNextToNothing = 2U << 20U;
  struct statvfs disk {};
  if (fstatvfs(staging.fresh.get(), &disk) != 0 || disk.f_blocks == 0 ||
      disk.f_bavail * disk.f_frsize >
          std::min<std::uint64_t>(kNextToNothing, disk.f_blocks * disk.f_frsize / 64)) {
    return Ok{};
  }
  return Fault{Stage::produce, ENOSPC, "its disk is full, so it may not be whole; free some space"};
}

/// By its path, since the folder that had it when the job started may have been moved.
Fallible<Fd> open_target(int host_root, const std::string& folder) {
  return open_again(host_root, {.path = folder});
}

enum class Move : std::uint8_t { exchanged, added, for_good };

/// An exchange can replace a folder, and can be undone.
Fallible<Move> move_out(int fresh, int target, const std::string& name) {
  const auto rename = [&](unsigned flags) {
    return renameat2(fresh, name.c_str(), target, name.c_str(), flags) == 0;
  };
  do {
    if (rename(RENAME_NOREPLACE)) return Move::added;
    if (errno != EEXIST) break;
    if (rename(RENAME_EXCHANGE)) return Move::exchanged;
  } while (errno == ENOENT);
  if (errno == EINVAL && rename(0)) return Move::for_good;
  const bool needs_exchange =
      errno == ENOTEMPTY || errno == EEXIST || errno == EISDIR || errno == ENOTDIR;
  return Fault{Stage::produce, errno,
               needs_exchange
                   ? "its file system cannot replace a folder in one step; remove the old one first"
                   : errno_text(errno)};
}

bool move_if_free(int fresh, int target, const std::string& name) {
  if (renameat2(fresh, name.c_str(), target, name.c_str(), RENAME_NOREPLACE) == 0) return true;
  if (errno != EINVAL) return false;
  // Its file system cannot ask and move in one step.
  if (faccessat(target, name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) != 0)
    return renameat(fresh, name.c_str(), target, name.c_str()) == 0;
  errno = EEXIST;
  return false;
}

class Publication {
 public:
  Publication(int host_root, const Stagings& stagings)
      : host_root_(host_root), stagings_(stagings) {}

  const Staging& staging_of(const std::string& output) const {
    return stagings_.at(std::string(parent_path(output)));
  }

  Fallible<> add(const std::string& output) {
    const Fd target = RF_TRY(open_target(host_root_, std::string(parent_path(output))));
    done_.emplace_back(output, RF_TRY(move_out(staging_of(output).fresh.get(), target.get(),
                                               std::string(last_name(output)))));
    return Ok{};
  }

  /// Returns how many stay published all the same.
  std::size_t undo() const {
    return static_cast<std::size_t>(std::ranges::count_if(done_, [&](const auto& each) {
      const auto& [output, move] = each;
      const std::string name(last_name(output));
      const auto target = open_target(host_root_, std::string(parent_path(output)));
      return move == Move::for_good || !target ||
             renameat2(target->get(), name.c_str(), staging_of(output).fresh.get(), name.c_str(),
                       move == Move::exchanged ? RENAME_EXCHANGE : 0) != 0;
    }));
  }

 private:
  int host_root_;
  const Stagings& stagings_;
  std::vector<std::pair<std::string, Move>> done_;
};

bool is_jobs_extra(const Staging& staging, const std::string& name) {
  return !staging.outputs.contains(name) && !staging.planted.contains(name) &&
         name != Berth::shared_name();
}

/// A folder that the host has too is only the way to what was written in it.
void add_discarded(const Staging& staging, int fresh, int target, const std::string& prefix,
                   std::vector<std::string>& names) {
  auto entries = list_folder(fresh, ".");
  if (!entries) return;
  std::ranges::sort(*entries, {}, &FolderEntry::name);
  for (const auto& [name, type] : *entries) {
    const std::string path = prefix + name;
    if (names.size() == kMostDiscarded) return;
    if (!is_jobs_extra(staging, path)) continue;
    constexpr int kFolder = O_PATH | O_DIRECTORY | O_NOFOLLOW;
    const bool may_descend =
        staging.is_layered && type == DT_DIR && path.size() < kLongestDiscardedName;
    const auto old = may_descend ? open_at(target, name, kFolder) : Fd();
    const auto written = old && *old ? open_at(fresh, name, kFolder) : Fd();
    if (written && *written) {
      add_discarded(staging, written->get(), old->get(), path + '/', names);
    } else {
      names.push_back(path);
    }
  }
}

}  // namespace

Fallible<std::vector<std::uint64_t>> publish(int host_root, const Stagings& stagings,
                                             const std::vector<std::string>& outputs) {
  Publication publication(host_root, stagings);
  std::map<std::string, std::uint64_t> checked_bytes;
  std::vector<std::uint64_t> bytes;
  for (const std::string& output : outputs) {
    const Staging& staging = publication.staging_of(output);
    const auto room = check_room(staging);
    const auto size = room ? check_output(staging, output) : room.error();
    if (!size) return not_published(output, size.error());
    bytes.push_back(checked_bytes[output] = *size);
  }
  for (const auto& [output, size] : checked_bytes) {
    const auto added = publication.add(output);
    if (added) continue;
    Fault error = not_published(output, added.error());
    if (const std::size_t left = publication.undo(); left > 0)
      error.message +=
          "; " + std::to_string(left) + " of the other outputs could not be taken back";
    return error;
  }
  return bytes;
}

Fallible<> check_granted_writes(int host_root, const Stagings& stagings) {
  for (const auto& [folder, staging] : stagings) {
    for (const auto& [name, at_start] : staging.carried) {
      const std::string seen = join_path(staging.granted_at, name);
      if (Stamp::of_content(AT_FDCWD, seen).matches(at_start)) continue;
      const auto on_host = open_without_links(host_root, join_path(folder, name));
      if (on_host && is_same_file(on_host->get(), seen)) continue;
      return not_published(
          join_path(folder, name),
          {Stage::produce, ESTALE,
           "something replaced it while the job wrote it; keep outputs in a folder of their own"});
    }
  }
  return Ok{};
}

Fallible<> keep_granted_names(int host_root, const Stagings& stagings) {
  Fallible<> kept = Ok{};
  for (const auto& [folder, staging] : stagings) {
    if (!staging.is_granted) continue;
    const auto target = open_target(host_root, folder);
    const auto entries = target ? list_open_folder(staging.fresh.get()) : target.error();
    if (!entries) return not_published(folder, entries.error());
    for (const auto& [name, type] : *entries) {
      if (!is_jobs_extra(staging, name)) continue;
      // To replace it would lose what another job wrote, where both meant to append.
      if (move_if_free(staging.fresh.get(), target->get(), name) || !kept) continue;
      const Fault why{Stage::produce, errno,
                      errno == EEXIST ? "something else made it while the job ran; create it "
                                        "before the job, or keep outputs in a folder of their own"
                                      : errno_text(errno)};
      kept = not_published(join_path(folder, name), why);
    }
  }
  return kept;
}

std::vector<std::string> list_discarded(int host_root, const Stagings& stagings) {
  std::vector<std::string> names;
  for (const auto& [folder, staging] : stagings) {
    const auto target = staging.is_layered ? open_target(host_root, folder) : Fd();
    const std::size_t first = names.size();
    add_discarded(staging, staging.fresh.get(), target ? target->get() : -1, "", names);
    for (std::size_t index = first; stagings.size() > 1 && index < names.size(); ++index)
      names[index] = join_path(folder, names[index]);
  }
  return names;
}

}  // namespace ringfence
