#pragma once

#include "tools/run/caller.hpp"

namespace ringfence {

/// A client may not give these options, each of which takes a value.
inline constexpr std::string_view kServerWideOptions =
    "--resource --cgroup --shim --launchers --audit --upstream-proxy --upstream-proxy-file";

/// `serve`'s request `run`. The server parses the options, so that a client needs no parser and
/// can be small and static.
struct RunRequest {
  Words arguments;  ///< The options of `ringfence run`, and then the command unless it is apart.
  Words command;    ///< If this is given, a stray word in `arguments` is an error.
  /// The numbers of the caller's descriptors that come with the request.
  std::vector<int> descriptors{0, 1, 2};
  std::optional<unsigned> umask;  ///< By default the caller's.
  bool kill_on_close = false;     ///< The job gets no grace if the caller dies.
};

Result<Fd> connect_to_server(const std::string& server);

/// A link to a session in `ringfence serve`.
class ServerLink final : public SessionLink {
 public:
  /// If the descriptor `parent` becomes readable, this process kills itself.
  ServerLink(Fd socket, RunRequest request, int parent = -1)
      : socket_(std::move(socket)), request_(std::move(request)), parent_(parent) {}

  Status begin() override;
  Status send(Control control) override;
  Result<std::string> receive(int wake, std::optional<Duration> patience) override;

 private:
  Status report_stall();

  Fd socket_;
  RunRequest request_;
  int parent_;
  bool is_stalled_ = false;
};

}  // namespace ringfence
