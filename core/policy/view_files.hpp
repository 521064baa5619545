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
  Fallible<Place> find(const std::string& path);
  /// Resolves a path whose end may be missing. It refuses symlinks that a job could have made.
  Fallible<Place> place_for(const std::string& path);
  static bool is_missing(const Place& place) { return place.identity == FileIdentity(); }

  /// Looks up a host path without following a symlink at its end.
  static Fallible<Place> on_host(const FileSystem& host, const std::string& path);

 private:
  Fallible<Place> find_direct(const std::string& path) const override;
  Fallible<Place> find_in(const Place* directory, const std::string& name) const override;
  Fallible<std::string> target_of(const Place& link) const override;

  bool is_as_on_host(const std::string& path) const;
  Fallible<Place> through_entry(const std::string& path) const;
  const std::string* own_link(const std::string& path) const;
  bool holds_anything(const std::string& path) const;

  const ViewDraft& draft_;
  bool is_placing_ = false;
};

}  // namespace ringfence
