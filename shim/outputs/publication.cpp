#include "shim/outputs/publication.hpp"

#include <dirent.h>

#include <algorithm>
#include <cstdio>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostDiscarded = 20;
constexpr std::size_t kLongestDiscardedName = 1024;

/// Opens the outputs' directory by path, since it may have been moved or replaced during the job.
Fallible<Fd> open_target(int host_root, const std::string& directory) {
  return open_again(host_root, {.path = directory});
}

enum class Move : std::uint8_t { exchanged, added, for_good };

/// Renames an output into place. RENAME_EXCHANGE can replace a directory, and can be undone.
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
  return Fault{
      Stage::produce, errno,
      needs_exchange
          ? "its file system cannot replace a directory in one step; remove the old one first"
          : errno_text(errno)};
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

  /// Moves the outputs back. Returns how many could not be moved, and so stay published.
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
  return !staging.outputs.contains(name) && !staging.made_by_init.contains(name) &&
         name != StagingDirectory::shared_name();
}

/// Lists what the job left in `fresh` besides its outputs. In an overlay, a directory that the host
/// has too was only copied up, so its contents are listed instead.
void add_discarded(const Staging& staging, int fresh, int target, const std::string& prefix,
                   std::size_t most, std::vector<std::string>& names) {
  auto entries = list_directory(fresh, ".");
  if (!entries) return;
  std::ranges::sort(*entries, {}, &DirectoryEntry::name);
  for (const auto& [name, type] : *entries) {
    const std::string path = prefix + name;
    if (names.size() >= most) return;
    if (!is_jobs_extra(staging, path)) continue;
    constexpr int kDirectory = O_PATH | O_DIRECTORY | O_NOFOLLOW;
    const bool may_descend =
        staging.is_layered && type == DT_DIR && path.size() < kLongestDiscardedName;
    const auto old = may_descend ? open_at(target, name, kDirectory) : Fd();
    const auto written = old && *old ? open_at(fresh, name, kDirectory) : Fd();
    if (written && *written) {
      add_discarded(staging, written->get(), old->get(), path + '/', most, names);
    } else {
      names.push_back(path);
    }
  }
}

}  // namespace

Fault not_published(const std::string& output, const Fault& why) {
  return {Stage::produce, why.code, "cannot publish " + quote(output) + ": " + why.message};
}

Fallible<> publish(int host_root, const Stagings& stagings, const PathSet& chosen) {
  Publication publication(host_root, stagings);
  for (const auto& [directory, staging] : stagings) {
    for (const std::string& name : staging.outputs) {
      if (!chosen.contains(join_path(directory, name))) continue;
      const auto added = publication.add(join_path(directory, name));
      if (added) continue;
      Fault error = not_published(join_path(directory, name), added.error());
      if (const std::size_t left = publication.undo(); left > 0)
        error.message +=
            "; " + std::to_string(left) + " of the other outputs could not be taken back";
      return error;
    }
  }
  return Ok{};
}

std::vector<std::string> discarded_in(int host_root, const std::string& directory,
                                      const Staging& staging, std::size_t most) {
  const auto target = staging.is_layered ? open_target(host_root, directory) : Fd();
  std::vector<std::string> names;
  add_discarded(staging, staging.fresh.get(), target ? target->get() : -1, "", most, names);
  return names;
}

std::vector<std::string> list_discarded(int host_root, const Stagings& stagings) {
  std::vector<std::string> names;
  for (const auto& [directory, staging] : stagings) {
    for (std::string& name :
         discarded_in(host_root, directory, staging, kMostDiscarded - names.size()))
      names.push_back(stagings.size() > 1 ? join_path(directory, name) : std::move(name));
  }
  return names;
}

}  // namespace ringfence
