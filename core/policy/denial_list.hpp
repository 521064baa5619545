// Collects the accesses that a job was denied under `explain`, and condenses them to a short list.
#pragma once

#include <map>
#include <string>
#include <vector>
#include "core/support/path.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// The command-line options that would allow a denied access.
struct Cure {
  std::string options;  ///< Options other than the grant of `path`.
  std::string grant;    ///< "--read", "--write" or nothing.
  std::string path;

  /// The options as the user would type them. Empty if no option would help.
  std::string text() const;
};

struct DeniedAccess {
  std::string access;
  std::string target;
  Cure cure;
  bool is_directory_lookup = false;  ///< The job may only have been passing through that directory.
};

inline constexpr std::size_t kMostDenials = 100;

class DenialList {
 public:
  /// Ignores duplicates. After some thousands of paths, it drops further ones.
  void add(const DeniedAccess& denied);
  /// Drops the denied read of a path that the job only checked before creating it, if there is one.
  bool forget_reading(const std::string& target);
  /// Builds the list. Many paths in one directory get one cure, and very many get one entry.
  std::vector<Denial> fold(std::string_view home) const;

 private:
  using Cures = std::map<std::pair<std::string, std::string>, Cure>;  // By target, then access.

  /// Leaves out look-ups of directories that only lead to a deeper look-up or to a write.
  Cures without_intermediate_lookups() const;

  Cures cures_;
  PathSet looked_up_;
  PathSet lookups_and_writes_;
  std::size_t bytes_ = 0;
};

}  // namespace ringfence
