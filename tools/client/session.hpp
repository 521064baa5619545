#pragma once

#include "tools/cli/command.hpp"

namespace ringfence {

/// Has the server at that socket run the job that these options of `run` describe.
Result<Ending> run_through(const std::string& server, const Words& words);

}  // namespace ringfence
