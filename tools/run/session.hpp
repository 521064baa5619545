#pragma once

#include "core/os/fd.hpp"
#include "tools/cli/command.hpp"

namespace ringfence {

/// Has the server at that socket run the job that these options of `run` describe.
Result<Ending> run_through(const std::string& server, const Words& words);

Result<Fd> connect_to_server(const std::string& server);

struct ActionManners {
  std::vector<int> stop_signals;  ///< The first stops the job, and the second kills it.
  int parent = -1;                ///< If this becomes readable, the job is killed.
};
struct ActionEnd {
  int status = 0;
  std::string usage;
};
/// For `ringfence-linux-sandbox`, whose job has only its three streams.
Result<ActionEnd> run_action_through(int socket, const Words& words, const ActionManners& manners);

}  // namespace ringfence
