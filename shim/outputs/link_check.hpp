// Decides whether a symlink that a job made may be published. Whoever uses the output will follow
// it with more rights than the job had, so it must not lead to anything that was kept from the job.
#pragma once

#include <map>
#include <string>

#include "core/support/path.hpp"
#include "shim/outputs/staging.hpp"

namespace ringfence {

/// Follows symlinks through the host's files as they will be once `published` are in place.
class LinkCheck final : FileSystem {
 public:
  LinkCheck(const HostTree& host, const View& view, const Stagings& stagings,
            const PathSet& published)
      : host_(host),
        files_(host.root.get()),
        view_(view),
        stagings_(stagings),
        published_(published) {}

  /// Allows an output that is published, a missing file in one, and anything that the job could
  /// read. `target` is the link's own text.
  bool allows(const std::string& link, std::string_view target);
  /// The outputs with an allowed symlink that leads out of those that are published.
  const PathSet& linking_outputs() const { return linking_outputs_; }

 private:
  Fallible<FoundFile> find_direct(const std::string& path) const override;
  Fallible<FoundFile> find_in(const FoundFile* directory, const std::string& name) const override;
  Fallible<std::string> target_of(const FoundFile& link) const override {
    return files_.target_of(link);
  }

  void index_view();
  bool is_public(const std::string& path) const;
  bool is_shown(const std::string& path) const;
  bool shows_all_at(const ViewEntry* entry, const std::string& path,
                    const std::string& place) const;

  const HostTree& host_;
  HostFiles files_;
  const View& view_;
  const Stagings& stagings_;
  const PathSet& published_;
  PathSet linking_outputs_;
  bool is_indexed_ = false;
  std::multimap<std::string, const ViewEntry*, std::less<>> by_source_;
  PathSet withheld_;  // Host paths, including the outputs that are not published.
};

}  // namespace ringfence
