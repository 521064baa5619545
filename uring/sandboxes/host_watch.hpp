#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/os/fd.hpp"
#include "core/os/metadata_snapshot.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// Notices changes to what a launcher copies from the host when it starts: the mounts, the names in
/// the root directory, and the hostname.
class HostWatch {
 public:
  static Fallible<HostWatch> open();

  /// Whether anything has changed since the last call, or since `open`.
  bool has_changed();
  const std::string& name() const { return name_; }

 private:
  Fd mounts_;
  MetadataSnapshot root_;
  bool root_was_fresh_ = false;
  std::string name_;
};

// What the host can run short of, and what to tell the user then.

struct Shortage {
  std::string_view topic;
  std::string notice;
};

/// `code` is an errno for which `is_shortage` holds.
Shortage describe_shortage(int code);

std::size_t descriptor_limit();
/// How many jobs fit in the descriptors that are still free. At least one.
std::size_t jobs_that_fit(std::size_t launchers);

}  // namespace ringfence
