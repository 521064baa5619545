#pragma once

#include "tools/run/run_request.hpp"
#include "tools/serve/action_request.hpp"
#include "tools/serve/conversation.hpp"

namespace ringfence {

/// The server's side of one `ringfence-client`. Each call adds its answers to `out`.
class RemoteRun {
 public:
  RemoteRun(Service& service, Conversation& talk, std::string& out)
      : service_(service), talk_(talk), out_(out) {}

  void begin(const ClientRequest& request, std::vector<Fd> passed);
  void hear(std::string_view word);
  void pass_on(const Event& event);
  void pass_on_stop();
  /// Whether the client's death leaves its job no grace.
  bool dies_with_client() const { return action_.is_asked(); }

 private:
  Status prepare(const ClientRequest& request);
  Status check_same_sandbox(const Arguments& arguments) const;
  Status take_streams(const std::string& directory);
  Status submit();
  int callers(int number) const;
  void tell(std::string_view word, std::string_view text = {});
  void end_unless(const Status& status);

  Service& service_;
  Conversation& talk_;
  std::string& out_;
  RunRequest request_;
  ActionRequest action_;
  ClientOptions origin_;
  std::map<int, Fd> passed_;
  std::optional<Job> job_;
  bool awaits_client_ = false;
  bool is_stalled_ = false;
  bool is_frozen_ = false;
  std::vector<Notice> notices_;
};

}  // namespace ringfence
