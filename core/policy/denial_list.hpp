// What a watched job was denied, on its way to a short list.
#pragma once

#include <map>
#include <string>
#include <vector>
#include "core/support/path.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// The options that would allow something.
struct Cure {
  std::string options;  ///< Those that are no grant of `path`.
  std::string grant;    ///< "--read", "--write" or nothing.
  std::string path;

  /// Empty if no option would.
  std::string text() const;
};

struct DeniedAccess {
  std::string access;
  std::string target;
  Cure cure;
  bool is_directory_lookup =
      false;  ///< At a directory, which may only lie on the way to something.
};

inline constexpr std::size_t kMostDenials = 100;

class DenialList {
 public:
  /// Each counts once. Past some thousands, further paths are dropped.
  void add(const DeniedAccess& denied);
  /// For a path that the job looked for only to make it. False if it did not.
  bool forget_reading(const std::string& target);
  /// Many paths in one directory share one cure, and very many one entry.
  std::vector<Denial> fold(std::string_view home) const;

 private:
  using Cures = std::map<std::pair<std::string, std::string>, Cure>;  // By target, then access.

  /// Without the glances on the way to a deeper directory, or to a write.
  Cures without_intermediate_lookups() const;

  Cures cures_;
  PathSet looked_up_;
  PathSet lookups_and_writes_;
  std::size_t bytes_ = 0;
};

}  // namespace ringfence
