#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <string_view>

namespace ringfence {

using PathSet = std::set<std::string, std::less<>>;

/// Resolves `path` against `base`. An absolute `path` is returned as it is.
inline std::string join_path(std::string_view base, std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  std::string joined(base);
  if (!path.empty() && !joined.ends_with('/')) joined += '/';
  return joined += path;
}

/// Whether `path` is `directory` or lies beneath it. Both are absolute and normal.
inline bool is_within(std::string_view path, std::string_view directory) {
  return path.starts_with(directory) &&
         (path.size() == directory.size() || directory == "/" || path[directory.size()] == '/');
}

inline bool is_beneath(std::string_view path, std::string_view directory) {
  return path != directory && is_within(path, directory);
}

/// The directory that holds an absolute, normal path. The root is its own parent.
inline std::string_view parent_path(std::string_view path) {
  return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
}

/// The nearest of `paths` that is `path` or lies above it.
inline const std::string* member_at_or_above(const PathSet& paths, std::string_view path) {
  for (; path.size() > 1; path = parent_path(path)) {
    if (const auto found = paths.find(path); found != paths.end()) return &*found;
  }
  return nullptr;
}

inline std::string_view last_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

/// An absolute path without "." and doubled slashes. With `keep_parents`, ".." stays.
inline std::string tidy_path(std::string_view path, bool keep_parents = true) {
  std::string tidy;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(name.size() + 1, path.size()));
    if (name == ".." && !keep_parents) {
      tidy.resize(tidy.empty() ? 0 : tidy.rfind('/'));
    } else if (!name.empty() && name != ".") {
      (tidy += '/') += name;
    }
  }
  return tidy.empty() ? "/" : tidy;
}

/// As `tidy_path`, but also resolves "..", from the text alone and without regard to symlinks.
inline std::string normal_path(std::string_view path) { return tidy_path(path, false); }

/// Where `path`, which lies within `from`, is once `from` has moved to `to`.
inline std::string moved_path(std::string_view path, std::string_view from, std::string_view to) {
  path.remove_prefix(from.size());
  return join_path(to, path.substr(path.starts_with('/') ? 1 : 0));
}

/// A pair of iterators, used because Clang 14 cannot compile libstdc++'s `subrange`.
template <class Iterator>
struct IteratorRange {
  Iterator first;
  Iterator last;

  Iterator begin() const { return first; }
  Iterator end() const { return last; }
  std::ptrdiff_t count() const { return std::distance(first, last); }
};

/// The part of a map or set of paths that lies beneath `directory`, or for the root all of it.
auto range_beneath(auto& by_path, const std::string& directory) {
  const std::string stem = directory == "/" ? "" : directory;
  // '0' is the character after '/' in ASCII.
  return IteratorRange<decltype(by_path.begin())>{by_path.lower_bound(stem + '/'),
                                                  by_path.lower_bound(stem + '0')};
}

/// Whether a map with paths as its keys has one beneath `directory`, which is not the root.
bool has_beneath(const auto& by_path, const std::string& directory) {
  const auto next = by_path.lower_bound(directory + '/');
  return next != by_path.end() && is_beneath(next->first, directory);
}

}  // namespace ringfence
