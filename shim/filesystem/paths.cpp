#include "shim/filesystem/paths.hpp"

#include <linux/openat2.h>
#include <sys/syscall.h>

#include <vector>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMaxLinks = 40;

Fault reason(int code = errno) { return {Stage::grant, code, errno_text(code)}; }

int open_direct(int root, const std::string& path) {
  open_how how{};
  how.flags = O_PATH | O_CLOEXEC;
  how.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS;
  return static_cast<int>(syscall(SYS_openat2, root, path.c_str(), &how, sizeof how));
}

Fallible<> identify(Place& place) {
  struct stat status {};
  if (fstat(place.fd.get(), &status) != 0) return reason();
  place.identity = {status.st_dev, status.st_ino};
  place.mode = status.st_mode;
  return Ok{};
}

Fallible<> check_link(const Lookup& lookup, const std::string& link) {
  if (is_beneath(link, "/proc")) {
    return Fault{Stage::grant, EXDEV,
                 "it leads through /proc, where it names something else for each process; "
                 "name the file itself"};
  }
  if (const auto folder = lookup.untrusted_above(link)) {
    return Fault{Stage::grant, ELOOP,
                 quote(link) + " is a symlink beneath the write grant " + quote(*folder) +
                     ", so a job may have made it; name its target instead"};
  }
  return Ok{};
}

/// Goes one name at a time, and looks at each symlink before following it.
class Walk {
 public:
  explicit Walk(const Lookup& lookup) : lookup_(lookup) {}

  Fallible<Place> to(const std::string& path) {
    push_names(path);
    while (!names_.empty()) {
      const std::string name = std::move(names_.back());
      names_.pop_back();
      if (name == "..") {
        if (!trail_.empty()) trail_.pop_back();
      } else if (name != ".") {
        RF_CHECK(enter(name));
      }
    }
    if (trail_.empty()) RF_CHECK(enter("."));
    Place found = std::move(trail_.back());
    found.links = std::move(links_);
    return found;
  }

 private:
  void push_names(std::string_view path) {
    const auto names = split(path, '/');
    names_.insert(names_.end(), names.rbegin(), names.rend());
  }

  Fallible<> enter(const std::string& name) {
    const int folder = trail_.empty() ? lookup_.root : trail_.back().fd.get();
    Place next;
    next.path = normal_path(join_path(trail_.empty() ? "/" : trail_.back().path, name));
    const auto open_next = [&] {
      return openat(folder, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    };
    next.fd.reset(open_next());
    if (!next.fd && errno == ENOENT && lookup_.create_folders) {
      if (mkdirat(folder, name.c_str(), 0777) != 0 && errno != EEXIST) return reason();
      next.fd.reset(open_next());
    }
    if (!next.fd) return reason();
    RF_CHECK(identify(next));
    if (S_ISLNK(next.mode)) return follow(next);
    trail_.push_back(std::move(next));
    return Ok{};
  }

  Fallible<> follow(const Place& link) {
    RF_CHECK(check_link(lookup_, link.path));
    if (++followed_ > kMaxLinks) return reason(ELOOP);
    const auto target = read_link(link.fd.get(), "");
    if (!target) return reason(target.error().code);
    if (target->starts_with('/')) trail_.clear();
    push_names(*target);
    links_[link.path] = *target;
    return Ok{};
  }

  const Lookup& lookup_;
  std::vector<std::string> names_;  // Still to go, the next one last.
  std::vector<Place> trail_;
  std::map<std::string, std::string> links_;
  std::size_t followed_ = 0;
};

}  // namespace

std::optional<std::string_view> Lookup::untrusted_above(std::string_view path) const {
  for (const std::string& folder : untrusted) {
    if (is_beneath(path, folder)) return folder;
  }
  return history != nullptr ? history->folder_above(path) : std::nullopt;
}

Fallible<Place> find_place(const Lookup& lookup, const std::string& path) {
  Place place;
  place.fd.reset(open_direct(lookup.root, path));
  if (!place.fd) {
    if (errno == ENOENT && !lookup.create_folders) return reason();
    return Walk(lookup).to(path);
  }
  place.path = normal_path(path);
  RF_CHECK(identify(place));
  return place;
}

Fallible<Fd> open_without_links(int root, const std::string& path) {
  return checked_fd(open_direct(root, path), Stage::mount, "find the mount point", path);
}

}  // namespace ringfence
