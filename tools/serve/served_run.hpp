#pragma once

#include "tools/run/session.hpp"
#include "tools/serve/conversation.hpp"
#include "tools/serve/pipelines.hpp"

namespace ringfence {

/// A `RunSession` for a client of the server. It parses the client's command line on top of the
/// server's defaults, and keeps the client's descriptors until the job has them.
class ServedRun {
 public:
  /// `wake` is called when `advance` has something to do.
  ServedRun(Service& service, Conversation& conversation, std::function<void()> wake);

  /// Takes the `run` request, and each request after it.
  void handle(const ClientRequest& request, ForeignFiles passed);
  void advance();
  /// A record's own event must be sent first.
  void pass_on(const Event& event);
  /// Returns the events for the client.
  std::string take_events() { return std::exchange(out_, {}); }
  bool kills_on_close() const { return kills_on_close_; }
  /// Whether the client has been told that its job has ended, or will never start.
  bool has_ended() const { return state_ == State::ended; }
  /// Call when the server is replaced. A job that is not yet submitted is sent on to the next.
  void refuse_if_unsubmitted();

  /// Empty unless the job waits or runs, and has a pipe as a stream.
  std::optional<PipelineStage> pipeline_stage() const;
  void set_awaits_input(bool awaits) { session_.set_awaits_input(awaits); }

  struct Prepared;

 private:
  enum class State : std::uint8_t { fresh, unsubmitted, queued, running, ended };

  Status carry_out(const ClientRequest& request, ForeignFiles passed);
  Status begin(Prepared prepared);
  Status submit(const ClientOptions& caller, const Job& job);
  void fail_unless(const Status& done);

  Service& service_;
  Conversation& conversation_;
  std::function<void()> wake_;
  std::string out_;
  RunSession session_;
  std::shared_ptr<ForeignFiles> passed_;
  std::optional<Pending<std::shared_ptr<Prepared>>> preparing_;
  PipelineStage stage_;
  State state_ = State::fresh;
  bool is_cancelled_by_client_ = false;
  bool kills_on_close_ = false;
};

}  // namespace ringfence
