#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "shim/filesystem/host_tree.hpp"
#include "shim/filesystem/staging_places.hpp"
#include "shim/posix/folder_traits.hpp"
#include "shim/posix/stamp.hpp"

namespace ringfence {

/// Where the new names of one host folder are kept while the job runs.
struct Staging {
  /// In the berth: what the job writes, and an overlay's own room.
  static constexpr const char* kNew = "new";
  static constexpr const char* kWork = "work";

  Berths berths;
  Fd fresh;                       ///< `kNew`.
  std::set<std::string> outputs;  ///< Their names.
  bool is_granted = false;  ///< The job may write the folder, so its other new names are kept.
  bool is_layered = false;  ///< `fresh` is the upper layer of an overlay.
  std::set<std::string> planted;         ///< What set-up made in `fresh`.
  std::string granted_at;                ///< Where the job may write the folder.
  std::map<std::string, Stamp> carried;  ///< The files that are mounted there, as they were.
  /// `fresh` as it was made, if it could serve another job.
  std::optional<FolderTraits> as_new;

  /// Keeps out other jobs that can see the berth. What is open or mounted stays so.
  void close_berth() const;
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

/// One for each folder that a `staging` entry shows.
Fallible<Stagings> make_stagings(const HostTree& host, StagingPlaces& places, SpareStaging& spare,
                                 const View& view);

}  // namespace ringfence
