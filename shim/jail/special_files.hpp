// Keeps a job from using the named pipes and sockets in its read grants where Landlock cannot.
//
// A read-only mount stops neither a write to a pipe nor a connection to a socket. Landlock stops
// the write, except beneath scratch space, whose rule covers all that is mounted there. It stops
// the connection only from ABI 9. In those cases the files are looked for, and covered one by one.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/os/metadata_snapshot.hpp"
#include "core/os/os.hpp"
#include "core/record/features.hpp"
#include "core/view/view.hpp"
#include "shim/host/host_tree.hpp"
#include "shim/mounts/generated_files.hpp"
#include "shim/outputs/staging.hpp"

namespace ringfence {

class SpecialFiles {
 public:
  struct SearchRules {
    bool covers_sockets = false;
    bool is_strict = false;  ///< Search for pipes without any bound on the work.
  };

  SpecialFiles(const HostTree& host, GeneratedFiles& store, SearchRules rules)
      : host_(host), store_(store), rules_(rules) {}

  /// Adds the covers to the view. Returns the features that still cannot be enforced.
  Fallible<Features> mask_in(View& view);
  /// Call once the view is mounted. A staging directory that could not get an overlay exposes the
  /// host's pipes beside the outputs. It is too late to cover them, so finding one is a fault.
  Fallible<Features> check_beside_outputs(const View& view, const Stagings& stagings);
  bool has_covered_any() const { return has_covered_; }

 private:
  struct Listing {
    MetadataSnapshot snapshot;
    std::size_t names = 0;
    std::vector<DirectoryEntry> entries;  ///< Only directories, pipes and sockets.
  };
  struct Visit {
    const ViewEntry* grant;
    std::string path;  ///< The path as the job sees it.
  };

  struct Search {
    bool finds_pipes = false;
    bool finds_sockets = false;
    std::vector<Visit> queue;
    std::vector<Visit> found;
    bool is_complete = true;
  };

  void run(Search& search, const View& view);
  /// Updates `listing`. False if the directory has changed and is too large to list for every job.
  bool refresh(Listing& listing, const std::string& directory, bool is_bounded) const;
  Fallible<> cover(View& view, const ViewEntry& grant, const std::string& path);

  const HostTree& host_;
  GeneratedFiles& store_;
  SearchRules rules_;
  std::map<std::string, Listing> listings_;  // A cache: an unchanged directory costs one `stat`.
  bool has_covered_ = false;
};

}  // namespace ringfence
