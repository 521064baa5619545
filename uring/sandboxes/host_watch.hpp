#pragma once

#include <string>

#include "core/os/fd.hpp"
#include "core/os/metadata_snapshot.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// Notices changes to what a launcher copies from the host at its birth: the mounts, the names in
/// the root directory, and the host's name.
class HostWatch {
 public:
  static Fallible<HostWatch> open();

  /// Since the last call, or since `open`.
  bool has_changed();
  const std::string& name() const { return name_; }

 private:
  Fd mounts_;
  MetadataSnapshot root_;
  bool root_was_fresh_ = false;
  std::string name_;
};

}  // namespace ringfence
