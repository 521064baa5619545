#include "shim/outputs/output_check.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// A cap on the total, since the sizes of sparse files could overflow it.
constexpr std::uint64_t kMostBytesCounted = std::uint64_t{1} << 62U;

void remove_overlay_marks(const std::string& path) {
  if (listxattr(path.c_str(), nullptr, 0) <= 0) return;
  for (const char* name : {"user.overlay.origin", "user.overlay.opaque", "user.overlay.impure"})
    removexattr(path.c_str(), name);
}

/// Walks an output's tree with one open directory, so depth cannot exhaust descriptors.
class OutputWalk {
 public:
  OutputWalk(const MadeOutput& output, const FilesBeingWritten& cut_short, LinkCheck& links)
      : output_(output), cut_short_(cut_short), links_(links) {}

  Fallible<std::uint64_t> run() {
    const struct stat status = RF_TRY(inspect(output_.file, {}));
    if (S_ISLNK(status.st_mode)) {
      RF_CHECK(check_link(output_.file, {}));
    } else if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) {
      return unfit({}, "a special file");
    }
    if (S_ISDIR(status.st_mode)) RF_CHECK(walk());
    return bytes_;
  }

 private:
  struct Level {
    FileIdentity identity;
    std::size_t path_size = 0;
    std::vector<std::string> directories;  // Still to visit.
  };

  Fault unfit(
      const std::string& name, std::string_view what,
      std::string_view cure = "only files, directories and symlinks can be published") const {
    return {Stage::produce, EINVAL,
            (name.empty() ? "it" : quote(inside_ + name) + " in it") + " is " + std::string(what) +
                "; " + std::string(cure)};
  }

  Fallible<struct stat> inspect(int file, const std::string& name) {
    struct stat status {};
    RF_CHECK(checked(fstat(file, &status), Stage::produce, "inspect a file"));
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return status;
    if (cut_short_.contains(status)) {
      return unfit(name, "still being written, by a process that the job left running",
                   "wait for that process in the job, or raise --grace");
    }
    if ((status.st_mode & (S_ISUID | S_ISGID)) != 0) {
      RF_CHECK(checked(chmod(fd_path(file).c_str(), status.st_mode & (ACCESSPERMS | S_ISVTX)),
                       Stage::produce, "clear a setuid bit"));
    }
    if (output_.is_layered) remove_overlay_marks(fd_path(file));
    if (S_ISREG(status.st_mode))
      bytes_ = std::min(bytes_ + static_cast<std::uint64_t>(status.st_size), kMostBytesCounted);
    return status;
  }

  /// `name` is empty for the output itself.
  Fallible<> check_link(int link, const std::string& name) const {
    const std::string target = RF_TRY(read_link(link, ""));
    if (links_.allows(join_path(output_.path, inside_ + name), target)) return Ok{};
    return unfit(name,
                 "a symlink to " + quote(target) +
                     ", which on the host is neither a published output nor something that the job "
                     "could read",
                 "link to one of those, or copy the target");
  }

  Fallible<> enter(int parent, const std::string& name) {
    here_ = RF_TRY(open_at(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    levels_.push_back({identity_of(here_.get()).value_or(FileIdentity()), inside_.size()});
    for (DirectoryEntry& each : RF_TRY(list_open_directory(here_.get()))) {
      const Fd file = RF_TRY(open_at(here_.get(), each.name, O_PATH | O_NOFOLLOW));
      const mode_t mode = RF_TRY(inspect(file.get(), each.name)).st_mode;
      if (S_ISDIR(mode)) {
        levels_.back().directories.push_back(std::move(each.name));
      } else if (S_ISLNK(mode)) {
        RF_CHECK(check_link(file.get(), each.name));
      } else if (!S_ISREG(mode)) {
        return unfit(each.name, "a special file");
      }
    }
    return Ok{};
  }

  Fallible<> leave() {
    levels_.pop_back();
    if (levels_.empty()) return Ok{};
    inside_.resize(levels_.back().path_size);
    here_ = RF_TRY(open_at(here_.get(), "..", O_PATH));
    if (identity_of(here_.get()) == levels_.back().identity) return Ok{};
    return Fault{Stage::produce, ESTALE, "something changed it after the job's end"};
  }

  Fallible<> walk() {
    RF_CHECK(enter(output_.file, "."));
    while (!levels_.empty()) {
      auto& directories = levels_.back().directories;
      if (directories.empty()) {
        RF_CHECK(leave());
        continue;
      }
      const std::string name = std::move(directories.back());
      directories.pop_back();
      (inside_ += name) += '/';
      RF_CHECK(enter(here_.get(), name));
    }
    return Ok{};
  }

  const MadeOutput& output_;
  const FilesBeingWritten& cut_short_;
  LinkCheck& links_;
  Fd here_;
  std::string inside_;  // The path from the output to `here_`, with a slash after each name.
  std::vector<Level> levels_;
  std::uint64_t bytes_ = 0;
};

}  // namespace

Fallible<std::uint64_t> check_output(const MadeOutput& output, const FilesBeingWritten& cut_short,
                                     LinkCheck& links) {
  return OutputWalk(output, cut_short, links).run();
}

}  // namespace ringfence
