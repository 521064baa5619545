#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/support/hash_set.hpp"
#include "core/support/path.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// An absolute path without symlinks, as far as it exists.
inline std::string resolved_path(const std::string& path) {
  std::error_code ignored;
  const auto whole = std::filesystem::absolute(path.empty() ? "." : path, ignored);
  const auto real = std::filesystem::weakly_canonical(whole, ignored);
  return normal_path((real.empty() ? whole : real).native());
}

/// The outputs and stream files of a batch's jobs so far, in about ten bytes each.
class WrittenPaths {
 public:
  /// Adds the job's, unless one of them is an earlier job's, lies in one or holds one.
  std::optional<Error> claim(const Job& job);

 private:
  std::string real_name(const std::string& path);
  bool is_taken(const std::string& path) const;

  HashSet paths_;
  HashSet directories_;  // All those above the paths.
  std::optional<std::string> last_directory_;
  std::string last_real_directory_;
};

}  // namespace ringfence
