// core/policy works out what one job may reach. `plan_view` turns the job's keys (`read`, `write`,
// `mount`, `hide`, `produce` and so on) into a `View`, which a jail then applies. It reaches files
// only through the `FileSystem` interface, so tests can use one in memory. planner.cpp lists the
// steps in order, and draft.hpp has the state that they share. base_views.hpp defines what every
// job sees, and denial_list.hpp summarizes what a job was denied.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/job/launch.hpp"
#include "core/support/lookup.hpp"
#include "core/view/view.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// All that a view depends on, besides its job.
struct PlanInputs {
  const FileSystem& files;
  WriteHistory& history;
  const BaseView& base;
  Jail jail = Jail::namespaces;
  std::string_view user_home;  ///< The supervisor's $HOME. The caller's is in the launch.
  std::span<const std::string> protect;
  std::string_view private_directory;  ///< Ringfence's directory, which no job may see.
  std::string_view passwd_home;
  std::string_view layer_versions;  ///< The name under which a layer's old versions lie beside it.
};

/// The fault for a key that only the `namespace` jail can enforce.
Fault cannot_enforce(std::string_view what, Jail jail);

/// Has side effects: it creates the directories of `mkdir` and the parents of outputs, and adds the
/// job's write grants to `inputs.history`.
Fallible<View> plan_view(const PlanInputs& inputs, const Launch& launch);

}  // namespace ringfence
