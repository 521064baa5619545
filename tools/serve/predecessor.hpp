// The new server's side of a replacement. handover.hpp describes the messages.
#pragma once

#include "tools/serve/handover.hpp"
#include "tools/serve/line_socket.hpp"
#include "tools/serve/resource_sharing.hpp"

namespace ringfence {

/// A live server that has agreed to be replaced. The calls here block, so make them before any job.
struct OfferedServer {
  /// Returns nothing if no server listens at `path`.
  static Result<std::optional<OfferedServer>> ask_at(const std::string& path);
  static Result<OfferedServer> ask(Fd connection);
  /// After this, the old server accepts no more clients.
  Result<ServerLoad> take_over();

  Fd connection;
  Inbox inbox;
  Offer offer;
  Fd listener;
};

/// The server that this one replaced, while it drains.
class Predecessor {
 public:
  using Answer = std::shared_ptr<std::optional<std::string>>;

  Predecessor(Supervisor& supervisor, ResourceSharing& sharing, OfferedServer old, ServerLoad load);
  Predecessor(const Predecessor&) = delete;
  Predecessor& operator=(const Predecessor&) = delete;
  /// Frees the resources that its jobs held. Each question that is still open gets an empty answer.
  ~Predecessor();

  /// Call in each iteration of the loop. Returns false once the old server has gone.
  Result<bool> advance(const std::function<void(HandedClient)>& on_client);
  bool has_more_to_do() const { return !inbox_.lines.empty() || socket_.has_hung_up(); }

  /// Sends a request that has exactly one answer, which a later `advance` fills in.
  Answer ask(std::string request);
  void shut_down();
  const ServerLoad& load() const { return load_; }
  /// Whether it has said that it finished every job and saved every record.
  bool has_drained() const { return has_drained_; }

 private:
  Status take(ReceivedLine line, const std::function<void(HandedClient)>& on_client);
  void send(std::string request);
  void leave_alone(Reservation claim);

  Supervisor& supervisor_;
  ResourceSharing& sharing_;
  LineSocket socket_;
  Inbox inbox_;
  Outbox outbox_;
  ServerLoad load_;
  ClientReceiver receiver_;
  std::deque<Answer> questions_;
  JsonReader json_;
  std::string last_held_;
  bool has_drained_ = false;
};

}  // namespace ringfence
