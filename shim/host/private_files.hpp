#pragma once

#include <chrono>
#include <map>
#include <string>

#include "core/os/metadata_snapshot.hpp"
#include "core/support/file_system.hpp"
#include "core/support/instant.hpp"

namespace ringfence {

/// What the caller could read in /etc, but others cannot.
class PrivateFiles {
 public:
  struct Entry {
    FileIdentity identity;
    bool is_directory = false;
    std::chrono::nanoseconds
        changed{};  ///< A new file can have the inode number of the one that it replaced.
    bool operator==(const Entry&) const = default;
  };

  /// Scans again if /etc has changed or the last scan is old. True if the set now differs.
  Fallible<bool> refresh(int root);
  const std::map<std::string, Entry>& entries() const { return entries_; }

 private:
  std::map<std::string, Entry> entries_;
  MetadataSnapshot snapshot_;
  Instant stale_at_{};
};

}  // namespace ringfence
