// The part of the host that every job may read.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/wire/requests.hpp"
#include "shim/filesystem/paths.hpp"
#include "shim/filesystem/stamp.hpp"

namespace ringfence {

inline constexpr std::array<const char*, 6> kDevices{"/dev/null",   "/dev/zero",    "/dev/full",
                                                     "/dev/random", "/dev/urandom", "/dev/tty"};

struct SystemView {
  std::vector<std::string> trees;            ///< Folders, without symlinks; none within another.
  std::map<std::string, std::string> links;  ///< Such as /bin, where it leads into /usr.
  std::vector<std::string> devices;

  static Fallible<SystemView> find(int root);
  bool covers(std::string_view path) const;
};

/// What the caller could read in /etc, but others cannot.
class PrivateFiles {
 public:
  struct Entry {
    FileIdentity identity;
    bool is_folder = false;
    Duration changed{};  ///< A new file can have the inode number of the one that it replaced.
    bool operator==(const Entry&) const = default;
  };

  /// Scans again if /etc has changed or the last scan is old. True if the set now differs.
  Fallible<bool> refresh(int root);
  const std::map<std::string, Entry>& entries() const { return entries_; }

 private:
  std::map<std::string, Entry> entries_;
  Stamp stamp_;
  Instant stale_at_{};
};

}  // namespace ringfence
