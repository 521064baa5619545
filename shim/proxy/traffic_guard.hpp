#pragma once

#include <functional>
#include <optional>

#include "shim/proxy/client_hello.hpp"
#include "shim/proxy/request_check.hpp"

namespace ringfence {

/// Decides which of one connection's bytes pass. It makes no system call.
///
/// A request is held until the previous one is answered. So a refusal comes in the right order
/// among the responses, and a connection counts as upgraded only after the server has agreed.
class TrafficGuard {
 public:
  /// Logs a decision, and returns whether the request may go ahead.
  using Recorder = std::function<bool(const Decision&)>;

  TrafficGuard(RequestTerms terms, Recorder record);

  void from_job(std::string_view bytes);
  void from_server(std::string_view bytes);
  /// False while the next request is held back, waiting for a response.
  bool takes_from_job() const;

  // `unseen_*`: how many bytes may bypass the guard, by splice. `passed_*`: how many did.
  std::uint64_t unseen_from_job() const;
  std::uint64_t unseen_from_server() const;
  void passed_from_job(std::uint64_t count);
  void passed_from_server(std::uint64_t count);

  /// Answers the current request instead of the server, and lets nothing more pass.
  void reject(int status, const std::string& why);
  bool has_rejected() const { return mode_ == Mode::rejected; }
  /// False if the guard could not send the job an error. The connection must then be reset.
  bool has_sent_error() const { return has_told_why_; }

  std::string to_server;
  std::string to_job;

 private:
  enum class Mode : std::uint8_t { unknown, tls_hello, http, opaque, rejected };

  std::string_view held() const { return std::string_view(held_).substr(taken_); }
  void advance();
  // The next three return whether there may be more to do.
  bool tell_protocol();
  bool check_hello();
  bool follow_request();
  void judge_request();
  void follow_response();

  void send_on(std::string_view bytes);
  void release(std::size_t count);
  void release_early();
  void refuse(const Decision& decision, int status);

  RequestTerms terms_;
  Recorder record_;
  Mode mode_;
  std::string held_;
  std::size_t taken_ = 0;
  std::size_t sent_early_ = 0;  // How many of the next bytes `release_early` has already sent.
  std::optional<ClientHello> hello_;
  std::size_t shown_to_hello_ = 0;

  std::optional<HttpReader> request_;
  std::optional<HttpReader> response_;  // Set while a response is expected.
  std::string unread_response_;
  bool has_no_body_ = false;
  bool asks_upgrade_ = false;
  bool response_has_begun_ = false;
  bool follows_responses_ = true;
  bool has_told_why_ = false;
};

}  // namespace ringfence
