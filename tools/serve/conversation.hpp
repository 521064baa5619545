#pragma once

#include <set>

#include "tools/serve/events.hpp"
#include "tools/serve/job_query.hpp"

namespace ringfence {

struct EncodedEvent {
  std::shared_ptr<const Event> event;
  std::string line;  ///< Its JSON, with the newline.
};

/// Handles one client's requests and events, whether they travel over a socket or stdin and stdout.
class Conversation {
 public:
  /// `wake` is called when there is a new event.
  Conversation(Service& service, std::function<void()> wake, ClientHistory history = {});

  /// `passed` holds the descriptors sent with the request. Returns the answer, usually an empty
  /// string. Returns nullopt if it must be called again with the same request, as when the job's
  /// input buffer is full.
  std::optional<std::string> handle(ClientRequest& request, std::span<const int> passed = {});
  /// Whether that call should come at once, and not only after something else has happened.
  bool can_go_on() const { return query_ && !query_->is_waiting(); }

  /// Also saves each record to the results file, and returns nothing while that file lags behind.
  /// A large event is encoded on another thread, unless nobody `wants_line`.
  std::optional<EncodedEvent> next_event(bool wants_line = true);
  /// Whether `next_event` would return one.
  bool has_event() const { return !encoding_ && client_.has_event() && service_.takes_records(); }
  /// Returns a `drained` event for each job that has read most of the input sent with `notify`.
  std::string drained_events();
  /// Whether something can change without a call of `wake`.
  bool needs_polling() const { return !awaiting_drain_.empty() || awaits_journal_; }
  /// Whether a record has yet to be taken.
  bool has_jobs() const { return !live_ids_.empty() || encoding_; }
  /// Whether the client has asked the server to drain, and so waits for its end.
  bool awaits_exit() const { return awaits_exit_; }

  Status introduce(const ClientOptions& origin);
  /// It leaves the job as it is if the server admits none. Returns the caps that lowered its
  /// limits.
  Result<Words> submit(Job& job, bool closes_input = false);
  Client& client() { return client_; }
  ClientHistory& history() { return history_; }
  const ClientHistory& history() const { return history_; }
  /// The jobs whose results `next_event` has yet to return.
  std::set<std::string> unreported_ids() const;
  /// The ids of the client's jobs in the server that this one replaced. It may be null.
  const std::set<std::string>* ids_elsewhere = nullptr;

 private:
  Client new_client();
  Status carry_out(ClientRequest& request, std::span<const int> passed);

  Service& service_;
  std::function<void()> wake_;
  ClientHistory history_;
  Client client_;
  std::set<std::string> live_ids_;
  std::set<std::string> awaiting_drain_;
  std::optional<JobQuery> query_;
  std::shared_ptr<const Event> large_event_;
  std::optional<Pending<std::string>> encoding_;
  bool awaits_journal_ = false;
  bool awaits_exit_ = false;
};

}  // namespace ringfence
