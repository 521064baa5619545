// Finds a job's program as a shell on the host would.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/job/launch.hpp"
#include "core/view/lookup.hpp"

namespace ringfence {

struct Program {
  std::string path;            ///< Absolute, and as it was named.
  std::optional<Place> place;  ///< Empty if it lies behind a symlink that is not trusted.
};

Fallible<Program> find_program(const Lookup& lookup, const Launch& launch, const std::string& cwd,
                               const std::function<bool(const Place&)>& usable);

}  // namespace ringfence
