// A view under construction. Each step of `plan_view` is a function that takes the `ViewDraft`.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/policy/layer_lookup.hpp"
#include "core/policy/planner.hpp"
#include "core/support/path.hpp"

namespace ringfence {

/// A path in the view at which the job sees some host path, and the entry that shows it there.
struct ViewLocation {
  std::string destination;
  const ViewEntry* through = nullptr;
};

class ViewDraft {
 public:
  ViewDraft(const PlanInputs& plan_inputs, const Launch& job_launch)
      : inputs(plan_inputs),
        launch(job_launch),
        job(job_launch.job),
        view{.base = &plan_inputs.base} {}

  const BaseView& base() const { return *view.base; }
  /// Whether the job sees anything at a path other than the one it has on the host.
  bool is_rearranged() const;
  /// Whether an entry so far shows host files at another path.
  bool has_moved_any() const { return !moved.empty() || !view.stacks.empty(); }

  /// `trusting` follows every symlink, and `wary` refuses those that a job could have made.
  Lookup trusting() const { return {inputs.files}; }
  Lookup wary() const {
    return {inputs.files, view.untrusted, &inputs.history, false, &inputs.base.links};
  }
  Lookup for_writing() const {
    Lookup lookup = wary();
    lookup.is_for_writing = true;
    return lookup;
  }
  bool is_visible(const std::string& path) const {
    return view.covering(path) != nullptr || base().shows(path);
  }
  /// Where the job sees a host path, apart from in its layers.
  std::vector<ViewLocation> locations_of(const std::string& host_path) const;

  /// Adds an entry that shows `place` at the same path as on the host.
  Fallible<> grant(FoundFile place, Access access, EntryKind kind = EntryKind::host);
  /// Resolves the entry's destination in the view, adds the entry there, and returns that path.
  Fallible<std::string> resolve_and_add(ViewEntry entry);
  /// Lists a failed grant in `View::refusals`. A shortage or an untrusted symlink stays a fault.
  Fallible<> refuse(std::string_view rights, const std::string& path, const Fault& error);
  View finish();

  // NOLINTBEGIN(*-non-private-member-variables-in-classes): the steps share them
  const PlanInputs& inputs;
  const Launch& launch;
  const Job& job;
  View view;
  std::string cwd;  ///< The directory against which a relative program path is resolved.
  bool grants_whole_host = false;
  /// Maps source to destination for the entries where the two differ. It may still list entries
  /// that have since been removed.
  std::multimap<std::string, std::string, std::less<>> moved;
  PathSet outputs;
  mutable LayerLookup layers{inputs.files};
  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  Fallible<> insert(ViewEntry&& entry);

  std::size_t refusal_bytes_ = 0;
  std::size_t unlisted_refusals_ = 0;
};

Access combined(Access one, Access other);
/// The fault for two keys that ask for the same path.
Fault clash(const std::string& path, const std::string& one, const std::string& other);
/// Describes an entry for an error message, such as "a read grant of '/src'".
std::string describe_entry(const ViewEntry& entry);

// The steps, grouped by source file. planner.cpp has their order.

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
/// Moves an ungranted working directory to `kUngrantedCwd` if the view has something else at its
/// path.
void move_ungranted_cwd(ViewDraft& draft);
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
/// Fails if anything else that the job names on the host lies in one of its outputs.
Fallible<> check_outputs(const ViewDraft& draft);
Fallible<> add_staging(ViewDraft& draft);

}  // namespace ringfence
