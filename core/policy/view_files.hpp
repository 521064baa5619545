#pragma once

#include <string>

#include "core/policy/draft.hpp"

namespace ringfence {

/// Simulates the file system that the job will see. Symlinks resolve as they would for the job, so
/// a symlink in a mount or a `root` cannot lead to the host.
class ViewFiles final : FileSystem {
 public:
  explicit ViewFiles(const ViewDraft& draft) : draft_(draft) {}

  /// Looks up a path as the job would.
  Fallible<FoundFile> find(const std::string& path);
  /// Resolves a path whose end may be missing. It refuses symlinks that a job could have made.
  Fallible<FoundFile> place_for(const std::string& path);
  static bool is_missing(const FoundFile& place) { return place.identity == FileIdentity(); }

 private:
  Fallible<FoundFile> find_direct(const std::string& path) const override;
  Fallible<FoundFile> find_in(const FoundFile* directory, const std::string& name) const override;
  Fallible<std::string> target_of(const FoundFile& link) const override;

  bool is_as_on_host(const std::string& path) const;
  Fallible<FoundFile> through_entry(const std::string& path) const;
  Fallible<FoundFile> on_host(const ViewEntry& cover, const std::string& path) const;
  const std::string* own_link(const std::string& path) const;
  bool holds_anything(const std::string& path) const;

  const ViewDraft& draft_;
  bool is_placing_ = false;
};

}  // namespace ringfence
