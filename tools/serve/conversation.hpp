#pragma once

#include <set>

#include "tools/io/peer.hpp"
#include "tools/serve/request_decoder.hpp"
#include "tools/serve/service.hpp"

namespace ringfence {

/// Returns an `error` event as a line of JSON, including the newline.
std::string error_event(const std::optional<std::string>& id, std::string_view code,
                        std::string_view message);

std::string error_event(const std::optional<std::string>& id, const Error& error);

/// Handles one client's requests and events, whether they travel over a socket or stdin and stdout.
class Conversation {
 public:
  explicit Conversation(Service& service, ClientProcess process = {})
      : service_(service), process_(process), client_(service.supervisor().add_client()) {}

  /// `passed` holds the descriptors sent with the request. Returns the answer, usually an empty
  /// string. Returns nullopt if the request must be retried because the job's input buffer is full.
  std::optional<std::string> handle(ClientRequest& request, std::span<const Fd> passed = {});
  /// Also saves each record to the results file, and returns nothing while that file lags behind.
  std::optional<Event> next_event();
  /// Returns a `drained` event for each job that has read most of the input sent with `notify`.
  std::string drained_events();

  Status introduce(const ClientOptions& origin);
  Result<std::string> submit(Job job);
  Client& client() { return client_; }
  const ClientProcess& process() const { return process_; }

 private:
  Status carry_out(ClientRequest& request, std::span<const Fd> passed);

  Service& service_;
  ClientProcess process_;
  Client client_;
  std::set<std::string> awaiting_drain_;
  bool has_submitted_ = false;
};

}  // namespace ringfence
