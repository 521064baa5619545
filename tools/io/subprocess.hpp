#pragma once

#include <string>
#include <vector>

#include "ringfence/result.hpp"

namespace ringfence {

struct Finished {
  int status = 0;  ///< The exit code, or 128 plus the number of the signal that killed it.
  std::string out;
  std::string err;
};

/// Runs a trusted program outside any sandbox, and waits for it but not for its children. It gets
/// our environment, minus the entries that start with a prefix in `withheld`, plus `added`.
Result<Finished> run_helper(const std::vector<std::string>& argv,
                            const std::vector<std::string>& withheld = {},
                            const std::vector<std::string>& added = {});

}  // namespace ringfence
