#pragma once

#include <set>

#include "tools/serve/request_decoder.hpp"
#include "tools/serve/service.hpp"

namespace ringfence {

/// One line, with its newline.
std::string error_event(const std::optional<std::string>& id, std::string_view code,
                        std::string_view message);

std::string error_event(const std::optional<std::string>& id, const Error& error);

/// What one client of `serve` asks and is told, however that travels.
class Conversation {
 public:
  explicit Conversation(Service& service)
      : service_(service), client_(service.supervisor().add_client()) {}

  /// `passed` came with the request. Returns the line to answer with, which is mostly empty; or
  /// nothing if the request must wait, because a job has not read its earlier input.
  std::optional<std::string> handle(ClientRequest& request, std::span<const Fd> passed = {});
  /// Records are kept on their way. Empty also while the results file lags.
  std::optional<Event> next_event();
  /// The lines for those jobs that have read their input since it was asked.
  std::string drained_events();

  Status introduce(const ClientOptions& origin);
  Result<std::string> submit(Job job);
  Client& client() { return client_; }

 private:
  Status carry_out(ClientRequest& request, std::span<const Fd> passed);

  Service& service_;
  Client client_;
  std::set<std::string> awaiting_drain_;
  bool has_submitted_ = false;
};

}  // namespace ringfence
