#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "core/os/folder_traits.hpp"
#include "core/os/stamp.hpp"
#include "shim/mounts/host_tree.hpp"
#include "shim/mounts/staging_places.hpp"

namespace ringfence {

/// Where the new names of one host folder are kept while the job runs.
struct Staging {
  /// In the berth: what the job writes, and an overlay's own room.
  static constexpr const char* kNew = "new";
  static constexpr const char* kWork = "work";

  Berths berths;
  Fd fresh;                       ///< `kNew`.
  std::set<std::string> outputs;  ///< Their names.
  bool is_layered = false;        ///< `fresh` is the upper layer of an overlay.
  std::set<std::string> planted;  ///< What set-up made in `fresh`.
  /// `fresh` as it was made, if it could serve another job.
  std::optional<FolderTraits> as_new;

  Fallible<> forbid_listing() const;
  /// Keeps out other jobs that can see the berth. What is open or mounted stays so.
  void close_berth();
  /// Whether anything has opened it since.
  bool was_opened() const;

  std::optional<Stamp> closed;
};

/// By their host folders.
using Stagings = std::map<std::string, Staging>;

/// An empty staging that a cell keeps for its next job, since folders on disk are dear to make. It
/// is unlocked meanwhile, so that a job which would see it can sweep it away first.
class SpareStaging {
 public:
  /// If it can be made as new. Nothing may be mounted in it.
  void keep(Staging used);
  /// If it is at this place, and nothing has touched it since.
  std::unique_ptr<Staging> take(const std::string& place);

 private:
  std::unique_ptr<Staging> staging_;
  Stamp stamp_;
};

/// Refuses an output that cannot take its path, wherever it is made.
Fallible<> check_output_path(const HostTree& host, const std::string& output,
                             bool replaces_folders);

/// One for each folder that a `staging` entry shows.
Fallible<Stagings> make_stagings(const HostTree& host, StagingPlaces& places, SpareStaging& spare,
                                 const View& view);

}  // namespace ringfence
