#pragma once

#include <fcntl.h>

#include <map>
#include <optional>
#include <string>

#include "core/os/host_files.hpp"
#include "core/support/path.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// What a series of mounts would leave, without making any. Each path is found among the mounts
/// before it, as the kernel would find it.
class MountTable final : FileSystem {
 public:
  /// From where it shows to the host's path. That is empty for a directory in memory.
  using Points = std::map<std::string, std::string, std::less<>>;

  /// Without symlinks.
  Result<std::string> resolve(const std::string& path) const;
  /// Of a resolved path. Empty within a directory in memory.
  std::string host_path_of(std::string_view path) const;

  // These take resolved paths.
  void add_memory(const std::string& target);
  /// With all that is mounted beneath `source`.
  void bind(const std::string& source, const std::string& target);
  /// Makes it a mount point, if it is none, and changes nothing that shows.
  void pin(const std::string& path) { entries_.emplace(path, host_path_of(path)); }

  /// Whether a directory in memory lies at a resolved path, or beneath it.
  bool holds_memory(const std::string& path) const;
  const Points& entries() const { return entries_; }

 private:
  Fallible<Place> find_direct(const std::string& path) const override;
  Fallible<Place> find_in(const Place* directory, const std::string& name) const override;
  Fallible<std::string> target_of(const Place& link) const override;
  void cover(const std::string& target);

  Points entries_;
  Fd root_{open("/", O_PATH | O_CLOEXEC)};
};

}  // namespace ringfence
