#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/os/host_files.hpp"
#include "core/support/hash_set.hpp"
#include "core/support/path.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// Makes the path absolute, and resolves the symlinks in the part of it that exists.
inline std::string resolved_path(const std::string& path) {
  std::error_code ignored;
  const auto whole = std::filesystem::absolute(path.empty() ? "." : path, ignored);
  if (exists_without_links(whole)) return normal_path(whole.native());
  const auto real = std::filesystem::weakly_canonical(whole, ignored);
  return normal_path((real.empty() ? whole : real).native());
}

/// Keeps two jobs of a batch from writing the same path. It stores about ten bytes for each path.
class WrittenPaths {
 public:
  /// Adds the job's outputs and stream files. Fails if one equals, contains or is inside a path of
  /// an earlier job.
  std::optional<Error> claim(const Job& job);

 private:
  std::string real_name(const std::string& path);
  bool is_taken(const std::string& path) const;

  HashSet paths_;
  HashSet directories_;  // Every ancestor of a path in `paths_`.
  std::optional<std::string> last_directory_;
  std::string last_real_directory_;
};

}  // namespace ringfence
