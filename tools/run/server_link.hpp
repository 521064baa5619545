#pragma once

#include "tools/run/caller.hpp"

namespace ringfence {

/// Options that apply to a whole server, so a client may not give them. Each takes a value.
inline constexpr std::string_view kServerWideOptions =
    "--resource --cgroup --shim --launchers --audit --upstream-proxy --upstream-proxy-file";

/// The `run` request of `ringfence serve`. The server parses the options, so that a client needs no
/// parser and can be small and static.
struct RunRequest {
  Words arguments;  ///< The options of `ringfence run`, then the command if `command` is empty.
  Words command;    ///< If this is given, `arguments` must hold only options.
  /// The numbers of the caller's descriptors that come with the request.
  std::vector<int> descriptors{0, 1, 2};
  std::optional<unsigned> umask;  ///< If empty, the caller's own umask is sent.
  bool kill_on_close = false;     ///< If the caller dies, kill the job with no grace period.
  bool joins_cgroup = false;      ///< Run the job in the caller's cgroups, and not the server's.
};

/// Each word with a NUL after it, as the requests carry lists that need not be UTF-8.
std::string words_in_base64(std::span<const std::string> words);

Result<Fd> connect_to_server(const std::string& server);
/// Connects, and calls `follow` with the socket. If no server listens, or one shuts down without
/// accepting the job, it tries again for a few seconds, since the server may be restarting.
Result<RunEnd> follow_at_server(const std::string& server,
                                const std::function<Result<RunEnd>(Fd)>& follow);

/// A link to a session in `ringfence serve`.
class ServerLink : public SessionLink {
 public:
  /// If the descriptor `parent` becomes readable, this process kills itself.
  ServerLink(Fd socket, RunRequest request, int parent = -1)
      : socket_(std::move(socket)), request_(std::move(request)), parent_(parent) {}

  Status begin() override;
  Status send(Control control) override;
  Result<std::string> receive(int wake, std::optional<Duration> max_wait) override;

 private:
  static constexpr Duration kLongestStallInterval = std::chrono::milliseconds(500);

  Status report_stall();

  Fd socket_;
  RunRequest request_;
  int parent_;
  Duration stall_interval_ = kLongestStallInterval;
  bool is_stalled_ = false;
};

}  // namespace ringfence
