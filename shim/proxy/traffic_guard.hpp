#pragma once

#include <functional>
#include <optional>

#include "shim/proxy/client_hello.hpp"
#include "shim/proxy/request_check.hpp"

namespace ringfence {

/// Decides which of one connection's bytes pass. It makes no system call.
///
/// A request is held until the one before it is answered. So a refusal takes its turn among the
/// responses, and nothing counts as upgraded before the server has agreed.
class TrafficGuard {
 public:
  /// Returns whether the thing may go ahead.
  using Recorder = std::function<bool(const Decision&)>;

  TrafficGuard(RequestTerms terms, Recorder record);

  void from_job(std::string_view bytes);
  void from_server(std::string_view bytes);
  /// False while it holds a further request.
  bool takes_from_job() const;

  // How many bytes may now pass without being shown, and how many did.
  std::uint64_t unseen_from_job() const;
  std::uint64_t unseen_from_server() const;
  void passed_from_job(std::uint64_t count);
  void passed_from_server(std::uint64_t count);

  /// Answers the request at hand in the server's place, and lets nothing more pass.
  void turn_away(int status, const std::string& why);
  bool has_turned_away() const { return mode_ == Mode::turned_away; }
  /// False if it had no way to tell the job, whose connection must then be reset.
  bool has_told_why() const { return has_told_why_; }

  std::string to_server;
  std::string to_job;

 private:
  enum class Mode : std::uint8_t { unknown, tls_hello, http, opaque, turned_away };

  std::string_view held() const { return std::string_view(held_).substr(taken_); }
  void advance();
  // Each returns whether there may be more to do.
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
  std::size_t sent_early_ = 0;  // Of what is to be sent next.
  std::optional<ClientHello> hello_;
  std::size_t shown_to_hello_ = 0;

  std::optional<HttpReader> request_;
  std::optional<HttpReader> response_;  // While one is due.
  std::string unread_response_;
  bool has_no_body_ = false;
  bool asks_upgrade_ = false;
  bool response_has_begun_ = false;
  bool follows_responses_ = true;
  bool has_told_why_ = false;
};

}  // namespace ringfence
