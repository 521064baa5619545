#pragma once

#include <string>
#include <vector>

#include "ringfence/result.hpp"

namespace ringfence {

struct Finished {
  int status = 0;  ///< As a shell gives it.
  std::string out;
  std::string err;
};

/// Runs a trusted helper outside any sandbox, with the caller's environment, and waits for it.
/// What it leaves running is left alone. It gets no variable that starts with one of `withheld`,
/// but for those in `added`.
Result<Finished> run_helper(const std::vector<std::string>& argv,
                            const std::vector<std::string>& withheld = {},
                            const std::vector<std::string>& added = {});

}  // namespace ringfence
