// Works out what one job may reach.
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
struct Surroundings {
  const FileSystem& files;
  WriteHistory& history;
  const BaseView& base;
  Jail jail = Jail::namespaces;
  std::string_view user_home;  ///< The supervisor's $HOME. The caller's is in the launch.
  std::span<const std::string> protect;
  std::string_view private_directory;  ///< Ringfence's own, which no job may see.
  std::string_view passwd_home;
};

/// For a key that only the `namespace` jail can give.
Fault cannot_enforce(std::string_view what, Jail jail);

/// It makes the directories of `mkdir` and those that hold outputs, and adds the job's write grants
/// to the history.
Fallible<View> plan_view(const Surroundings& around, const Launch& launch);

}  // namespace ringfence
