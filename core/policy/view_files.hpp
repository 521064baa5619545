#pragma once

#include <string>

#include "core/policy/draft.hpp"

namespace ringfence {

/// The file system that the job will see. A symlink leads where it would for the job, so none in a
/// mount or a root can lead to the host.
class ViewFiles final : FileSystem {
 public:
  explicit ViewFiles(const ViewDraft& draft) : draft_(draft) {}

  /// What the job would find.
  Fallible<Place> find(const std::string& path);
  /// Where a path leads, though its end may be missing. It follows no symlink that a job could
  /// have made.
  Fallible<Place> place_for(const std::string& path);
  static bool is_missing(const Place& place) { return place.identity == FileIdentity(); }

  /// One name of the host's, which is not followed.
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
