#pragma once

#include <optional>
#include <vector>

#include "core/wire/frames.hpp"
#include "core/wire/protocol.hpp"
#include "core/wire/requests.hpp"
#include "uring/sandboxes/helper_programs.hpp"

namespace ringfence {

/// Sends without blocking. A request too long for one packet is passed in a memfd.
Fallible<> send_request(int socket, const Request& request, std::vector<int> fds = {});

/// The supervisor's end of one launcher process.
class LauncherClient {
 public:
  struct Reply {
    Frame frame;
    std::vector<Fd> fds;
  };

  /// The launcher begins its set-up at once, and then waits for `configure`.
  static Fallible<LauncherClient> start(const ShimCommand& shim, Jail jail);
  LauncherClient(LauncherClient&&) noexcept = default;
  LauncherClient& operator=(LauncherClient&&) = delete;
  ~LauncherClient();
  Fallible<> configure(Configure config, int write_history);

  /// Empty if nothing is waiting. An error means that the launcher has ended or cannot be used.
  Fallible<std::optional<Reply>> receive();

  Fd socket;
  Fd pidfd;

 private:
  LauncherClient() = default;
  Fault no_answer() const;
  Fallible<> check_hello(std::string_view packet) const;

  std::string shim_path_;
  FrameStream frames_;
  bool is_configured_ = false;
  bool greeted_ = false;
};

}  // namespace ringfence
