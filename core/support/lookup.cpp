#include "core/support/lookup.hpp"

#include <cerrno>
#include <climits>
#include <vector>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMaxLinks = 40;

/// Resolves a path one component at a time, and checks each symlink before following it.
class Walk {
 public:
  explicit Walk(const Lookup& lookup) : lookup_(lookup) {}

  Fallible<FoundFile> to(const std::string& path) {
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
    FoundFile found = std::move(trail_.back());
    found.links = std::move(links_);
    return found;
  }

  std::optional<FoundFile> last() const {
    return trail_.empty() ? std::nullopt : std::optional(trail_.back());
  }

 private:
  void push_names(std::string_view path) {
    const auto names = split(path, '/');
    names_.insert(names_.end(), names.rbegin(), names.rend());
  }

  Fallible<> enter(const std::string& name) {
    const FoundFile* directory = trail_.empty() ? nullptr : &trail_.back();
    auto next = lookup_.files.find_in(directory, name);
    if (!next && next.error().code == ENOENT && lookup_.create_directories) {
      RF_CHECK(lookup_.files.make_directory(directory, name));
      next = lookup_.files.find_in(directory, name);
    }
    RF_CHECK(next);
    if (next->type == FileType::link) return follow(*next);
    trail_.push_back(std::move(*next));
    return Ok{};
  }

  Fallible<> follow(const FoundFile& link) {
    RF_CHECK(lookup_.check_link(link.path));
    if (++followed_ > kMaxLinks) return bare_reason(ELOOP);
    const std::string target = RF_TRY(lookup_.files.target_of(link));
    if (target.starts_with('/')) trail_.clear();
    push_names(target);
    links_[link.path] = target;
    try_rest_at_once();
    return Ok{};
  }

  /// Tries the rest of the path in one call, since most paths have only one symlink, such as /bin.
  void try_rest_at_once() {
    std::string path = trail_.empty() ? "" : trail_.back().path;
    for (auto name = names_.rbegin(); name != names_.rend(); ++name) {
      if (*name == "..") return;
      path.append("/").append(*name);
    }
    if (names_.size() < 2) return;
    if (auto place = lookup_.files.find_direct(path)) {
      trail_.push_back(std::move(*place));
      names_.clear();
    }
  }

  const Lookup& lookup_;
  std::vector<std::string> names_;  // The components still to resolve; the next is at the back.
  std::vector<FoundFile> trail_;
  Links links_;
  std::size_t followed_ = 0;
};

/// A shortcut for paths that start with a known symlink such as /bin, as most programs' do.
std::optional<FoundFile> find_through_known_link(const Lookup& lookup, const std::string& path) {
  if (lookup.known_links == nullptr) return std::nullopt;
  const auto link = lookup.known_links->find(path.substr(0, path.find('/', 1)));
  if (link == lookup.known_links->end() || !lookup.check_link(link->first)) return std::nullopt;
  auto place =
      lookup.files.find_direct(join_path("/", link->second) + path.substr(link->first.size()));
  if (!place) return std::nullopt;
  place->links.insert(*link);
  return std::move(*place);
}

}  // namespace

std::optional<std::string_view> Lookup::untrusted_above(std::string_view path) const {
  for (const std::string& directory : untrusted) {
    if (is_beneath(path, directory)) return directory;
  }
  for (path = parent_path(path); history != nullptr && path != "/"; path = parent_path(path)) {
    if (history->contains(path)) return path;
  }
  return std::nullopt;
}

Fallible<> Lookup::check_link(const std::string& link) const {
  if (!follows_proc_links && is_beneath(link, "/proc")) {
    return Fault{Stage::grant, EXDEV,
                 "it leads through /proc, where it names something else for each process; "
                 "name the file itself"};
  }
  if (const auto directory = untrusted_above(link)) {
    return Fault{Stage::grant, ELOOP,
                 quote(link) + " is a symlink beneath the write grant " + quote(*directory) +
                     ", so a job may have made or may remove it; name its target instead"};
  }
  for (std::string_view path = link; is_for_writing && history != nullptr && path != "/";
       path = parent_path(path)) {
    if (!history->is_linking_output(path)) continue;
    return Fault{Stage::grant, ELOOP,
                 quote(link) +
                     " is a symlink that a job published, so nothing is written through "
                     "it; name its target instead"};
  }
  return Ok{};
}

bool is_out_of_reach(int code) {
  return code == ENOENT || code == ENOTDIR || code == EACCES || code == ELOOP || code == EXDEV ||
         code == ENAMETOOLONG;
}

Fallible<FoundFile> find_file(const Lookup& lookup, const std::string& path) {
  if (auto known = find_through_known_link(lookup, path)) return std::move(*known);
  auto place = lookup.files.find_direct(path);
  if (place || (place.error().code == ENOENT && !lookup.create_directories)) return place;
  return Walk(lookup).to(path);
}

Fallible<FoundFile> ListLookup::find(const std::string& path) {
  if (parent_path(path) != named_directory_) {
    named_directory_ = parent_path(path);
    directory_.reset();
    return find_file(lookup_, path);
  }
  if (!directory_) directory_ = find_file(lookup_, named_directory_);
  // The file is not held open, so its whole path must be short enough to open later.
  if (*directory_ && path.size() < PATH_MAX) {
    auto file = lookup_.files.stat_in(**directory_, std::string(last_name(path)));
    if (file && file->type == FileType::file) {
      file->links = (*directory_)->links;
      return file;
    }
  }
  return find_file(lookup_, path);
}

std::optional<FoundFile> last_place_on(const Lookup& lookup, const std::string& path) {
  Walk walk(lookup);
  auto place = walk.to(path);
  return place ? std::move(*place) : walk.last();
}

}  // namespace ringfence
