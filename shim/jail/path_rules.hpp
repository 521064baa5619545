#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "core/os/landlock.hpp"
#include "core/os/metadata_snapshot.hpp"
#include "shim/jail/confinement.hpp"

namespace ringfence {

/// Expresses a view as Landlock rules on the host's file system, for the `landlock` jail.
///
/// Landlock can only allow. So to withhold /a/secret, /a gets no rule for reading files, and every
/// other entry of /a gets its own rule.
class PathRules {
 public:
  static Fallible<PathRules> build(const Host& host, const View& view);

  /// Whether building again would give the same rules.
  bool fits(const View& view) const;
  const Ruleset& ruleset() const { return ruleset_; }
  bool exposes_protected_file() const { return exposes_protected_; }

 private:
  /// For each withheld path, whether even the names in it must not be listed.
  using Withheld = std::map<std::string, bool>;
  using Summary = std::vector<std::tuple<std::string, FileIdentity, EntryKind, Access>>;

  static Summary summarise(const View& view);
  Fallible<Withheld> withheld_by(const Host& host, const View& view);
  Fallible<> allow_system(const Host& host, Withheld withheld);
  Fallible<> allow_reading(int fd, const std::string& path, bool is_directory,
                           const Withheld& withheld);

  Ruleset ruleset_;
  Summary summary_;
  std::vector<std::pair<std::string, MetadataSnapshot>> listed_directories_;
  bool exposes_protected_ = false;
  bool is_outdated_ = false;
};

}  // namespace ringfence
