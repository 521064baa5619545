// A view while it is planned. Each step of `plan_view` is a function of one of these.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/policy/planner.hpp"
#include "core/support/path.hpp"

namespace ringfence {

/// The nearest of `paths` that is `path` or lies above it.
const std::string* member_at_or_above(const PathSet& paths, std::string_view path);

/// A place in the view at which the job sees a path of the host's.
struct ViewLocation {
  std::string destination;
  const ViewEntry* through = nullptr;
};

class ViewDraft {
 public:
  ViewDraft(const Surroundings& surroundings, const Launch& job_launch)
      : around(surroundings),
        launch(job_launch),
        job(job_launch.job),
        view{.base = &surroundings.base} {}

  const BaseView& base() const { return *view.base; }
  /// Whether the job has anything at a name other than the host's.
  bool is_rearranged() const;

  Lookup trusting() const { return {around.files}; }
  Lookup wary() const {
    return {around.files, view.untrusted, &around.history, false, &around.base.links};
  }
  bool is_visible(const std::string& path) const {
    return view.covering(path) != nullptr || base().shows(path);
  }
  std::vector<ViewLocation> locations_of(const std::string& host_path) const;

  /// Grants a place under its host name.
  Fallible<> grant(Place place, Access access, EntryKind kind = EntryKind::host);
  /// Adds an entry where its destination leads in the view, and returns that path.
  Fallible<std::string> settle(ViewEntry entry);
  /// Lists a grant that could not be given. A shortage stays a fault.
  Fallible<> refuse(std::string_view rights, const std::string& path, const Fault& error);
  View finish();

  // NOLINTBEGIN(*-non-private-member-variables-in-classes): the steps share them
  const Surroundings& around;
  const Launch& launch;
  const Job& job;
  View view;
  std::string cwd;  ///< From where a relative program is found.
  bool grants_whole_host = false;
  /// From source to destination, of the entries that are not at their source's name. Some may be
  /// gone.
  std::multimap<std::string, std::string, std::less<>> moved;
  PathSet outputs;
  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  Fallible<> insert(ViewEntry&& entry);

  std::size_t refusal_bytes_ = 0;
  std::size_t unlisted_refusals_ = 0;
};

Access combined(Access one, Access other);
/// For two keys that ask for one path.
Fault clash(const std::string& path, const std::string& one, const std::string& other);
/// As a message names it.
std::string describe_entry(const ViewEntry& entry);

// The steps, by their files. planner.cpp has their order.

// grants.cpp
Fallible<> grant_writes(ViewDraft& draft);
Fallible<> grant_reads(ViewDraft& draft);
Fallible<> grant_network_files(ViewDraft& draft);
void drop_repeats(ViewDraft& draft);
// mounting.cpp
Fallible<> place_mounts(ViewDraft& draft);
void list_mount_points(ViewDraft& draft);
// start.cpp
Fallible<> choose_start(ViewDraft& draft);
Fallible<std::string> choose_program(ViewDraft& draft);
void keep_directory_alias(ViewDraft& draft);
/// Moves it to `kClosedStart` if the job has something else at its path.
void settle_closed_start(ViewDraft& draft);
// home_links.cpp
void link_grants_from_home(ViewDraft& draft);
// toolchains.cpp
Fallible<> grant_tools(ViewDraft& draft);
// job_files.cpp
Fallible<> place_files(ViewDraft& draft);
Fallible<> find_collected(ViewDraft& draft);
void write_files_in_scratch(ViewDraft& draft);
// withholding.cpp
Fallible<> withhold_all(ViewDraft& draft);
// outputs.cpp
Fallible<> find_outputs(ViewDraft& draft);
/// Nothing else that the job names on the host may lie in an output.
Fallible<> check_outputs(const ViewDraft& draft);
Fallible<> add_staging(ViewDraft& draft);

}  // namespace ringfence
