#pragma once

#include <list>

#include "tools/serve/listener.hpp"
#include "tools/serve/service.hpp"

namespace ringfence {

/// Accepts connections on the listening socket, and passes on those whose peer may be a client.
class Acceptor {
 public:
  Acceptor(Service& service, Listener& listener, std::function<void(Fd, ClientProcess)> on_client);

  Status start();
  /// Call in each iteration of the loop.
  void advance();
  /// Whether it must be called again soon, even if nothing happens.
  bool needs_polling() const { return resumes_at_ || !unchecked_.empty(); }
  /// Whether no accepted connection waits for its check.
  bool is_idle() const { return unchecked_.empty(); }
  std::vector<Fd> take_unchecked();

 private:
  struct Unchecked {
    std::shared_ptr<Fd> socket;  // The thread that checks it may outlive the server.
    Pending<ClientProcess> check;
    Duration deadline;
  };

  void accept_some();
  void pause(const std::string& why);
  void take_checks();

  Service& service_;
  Listener& listener_;
  std::function<void(Fd, ClientProcess)> on_client_;
  std::optional<Watch> watch_;
  std::list<Unchecked> unchecked_;
  std::size_t most_clients_;
  std::optional<Duration> resumes_at_;
  std::optional<Duration> last_complaint_;
  bool is_readable_ = false;
  bool has_checks_ = false;
};

}  // namespace ringfence
