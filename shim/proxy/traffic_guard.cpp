#include "shim/proxy/traffic_guard.hpp"

#include <algorithm>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

enum class Protocol : std::uint8_t { unknown, tls, http, other };

constexpr std::string_view kLineEnds = "\r\n";

/// Whether a record starts TLS. It is lenient, since servers ignore the first record's version, and
/// some skip a short record before the hello.
Protocol protocol_of_record(std::string_view start) {
  if (start.size() <= SSL3_RT_HEADER_LENGTH) return Protocol::unknown;
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(start[at]); };
  const int length = byte(3) * 256 + byte(4);
  const bool is_hello = byte(0) == SSL3_RT_HANDSHAKE && byte(5) == SSL3_MT_CLIENT_HELLO;
  const int shortest = byte(0) == SSL3_RT_HANDSHAKE ? 0 : byte(0) == SSL3_RT_ALERT ? 2 : 1;
  return is_hello || (length == shortest && byte(1) == 3 && byte(2) != 0) ? Protocol::tls
                                                                          : Protocol::other;
}

/// Guesses the protocol from the first bytes. In doubt it says HTTP, since servers are lenient.
Protocol protocol_of(std::string_view start) {
  if (start[0] >= SSL3_RT_CHANGE_CIPHER_SPEC && start[0] <= SSL3_RT_HANDSHAKE)
    return protocol_of_record(start);
  const Protocol unsettled = start.size() > kLongestHttpHead ? Protocol::other : Protocol::unknown;
  start.remove_prefix(std::min(start.find_first_not_of("\r\n \t"), start.size()));
  const auto* method_end = std::ranges::find_if(start, [](char c) { return c <= ' ' || c > '~'; });
  if (method_end == start.end()) return unsettled;
  if (*method_end != ' ' && *method_end != '\t') return Protocol::other;
  const std::size_t line_end = start.find('\n');
  if (line_end == std::string_view::npos) {
    const bool has_path = method_end + 1 != start.end() && method_end[1] == '/';
    return unsettled == Protocol::other && has_path ? Protocol::http : unsettled;
  }
  if (start.starts_with("PRI * HTTP/2.0\r\n")) return Protocol::other;
  const std::string line = lower_case(trim(start.substr(0, line_end)));
  return line.compare(line.find_last_of(" \t") + 1, 5, "http/") == 0 ? Protocol::http
                                                                     : Protocol::other;
}

std::string_view status_text(int status) {
  if (status == 403) return "Forbidden";
  if (status == 502) return "Bad Gateway";
  return status == 431 ? "Request Header Fields Too Large" : "Bad Request";
}

}  // namespace

TrafficGuard::TrafficGuard(RequestTerms terms, Recorder record)
    : terms_(std::move(terms)),
      record_(std::move(record)),
      mode_(terms_.for_upstream || terms_.policy.inspects(terms_.destination) ? Mode::http
                                                                              : Mode::unknown) {}

void TrafficGuard::from_job(std::string_view bytes) {
  if (mode_ == Mode::rejected) return;
  held_ += bytes;
  advance();
}

bool TrafficGuard::takes_from_job() const { return request_ || !response_ || held().empty(); }

void TrafficGuard::advance() {
  for (bool goes_on = true; goes_on && !held().empty();) {
    switch (mode_) {
      case Mode::unknown:
        goes_on = tell_protocol();
        break;
      case Mode::tls_hello:
        goes_on = check_hello();
        break;
      case Mode::http:
        goes_on = follow_request();
        break;
      case Mode::opaque:
        release(held().size());
        break;
      case Mode::rejected:
        taken_ = held_.size();
    }
  }
  held_.erase(0, std::exchange(taken_, 0));
}

void TrafficGuard::send_on(std::string_view bytes) {
  const std::size_t known = std::min(sent_early_, bytes.size());
  to_server += bytes.substr(known);
  sent_early_ -= known;
}

void TrafficGuard::release(std::size_t count) {
  send_on(held().substr(0, count));
  taken_ += count;
}

/// Forwards held bytes early. No server can act on them yet, but a peer may be waiting for them.
void TrafficGuard::release_early() {
  to_server += held().substr(std::exchange(sent_early_, held().size()));
}

bool TrafficGuard::tell_protocol() {
  const Protocol protocol = protocol_of(held());
  if (protocol == Protocol::unknown) {
    release_early();
    return false;
  }
  mode_ = protocol == Protocol::tls    ? Mode::tls_hello
          : protocol == Protocol::http ? Mode::http
                                       : Mode::opaque;
  return true;
}

bool TrafficGuard::check_hello() {
  if (!hello_) hello_.emplace();
  const auto progress = hello_->feed(held().substr(std::exchange(shown_to_hello_, held().size())));
  if (progress == ClientHello::Progress::unfinished && held().size() <= kLongestHttpHead)
    return false;
  std::optional<Decision> refusal;
  if (progress != ClientHello::Progress::read) {
    refusal = terms_.refusal("the TLS handshake is malformed");
  } else if (hello_->server_name()) {
    refusal = terms_.take_name("TLS server name", *hello_->server_name());
  }
  hello_.reset();
  mode_ = refusal ? Mode::rejected : Mode::opaque;
  if (refusal) {
    record_(*refusal);
    to_job += {SSL3_RT_ALERT, 3, 3, 0, 2, SSL3_AL_FATAL, SSL_AD_UNRECOGNIZED_NAME};
    has_told_why_ = true;
  }
  return true;
}

bool TrafficGuard::follow_request() {
  using Part = HttpReader::Part;
  if (!request_) {
    if (response_) return false;
    const std::size_t blank = std::min(held().find_first_not_of(kLineEnds), held().size());
    taken_ += blank;
    sent_early_ -= std::min(sent_early_, blank);
    if (held().empty()) return false;
    request_ = HttpReader::for_request();
    response_has_begun_ = false;
  }
  const Part before = request_->part();
  const std::size_t count = request_->take(held());
  if (request_->part() == Part::too_long) {
    refuse(terms_.refusal("the request's head is over the limit of 64 KiB or 256 fields"), 431);
  } else if (request_->part() == Part::malformed) {
    Decision decision =
        terms_.refusal("the request is not valid HTTP/1, or its length is ambiguous");
    if (const auto* rule = terms_.policy.inspecting_rule(terms_.destination)) {
      decision.ruling.reason += "; nothing else passes on the ports of a rule with method or path";
      decision.ruling.rule = rule->text;
    }
    refuse(decision, 400);
  } else if (before == Part::head) {
    taken_ += count;
    if (request_->part() != Part::head) judge_request();
  } else {
    release(count);
    // Forward the CRLF after a chunk now; the reader consumes it only with the next chunk's size.
    if (count == 0 && held() == kLineEnds) release_early();
  }
  if (request_->part() == Part::done) request_.reset();
  return count > 0 || mode_ != Mode::http;
}

void TrafficGuard::judge_request() {
  const CheckedRequest request = check_request(terms_, request_->head());
  if (!request.decision.ruling.allowed) return refuse(request.decision, request.status);
  if (!record_(request.decision)) {
    mode_ = Mode::rejected;
    return;
  }
  send_on(request.head);
  has_no_body_ = request_->head().method == "HEAD";
  asks_upgrade_ = request.asks_upgrade;
  if (follows_responses_) response_ = HttpReader::for_response(has_no_body_);
}

void TrafficGuard::refuse(const Decision& decision, int status) {
  record_(decision);
  const Ruling& ruling = decision.ruling;
  reject(status, "refused this request: " + ruling.reason +
                     (ruling.rule.empty() ? "" : ": " + ruling.rule) +
                     (ruling.cure.empty() ? "" : "; to allow it, add: " + ruling.cure));
}

void TrafficGuard::reject(int status, const std::string& why) {
  mode_ = Mode::rejected;
  to_server.clear();
  has_told_why_ = !response_has_begun_ && follows_responses_;
  if (!has_told_why_) return;
  const std::string body = "ringfence " + why + '\n';
  to_job.append("HTTP/1.1 " + std::to_string(status) + ' ').append(status_text(status));
  to_job +=
      "\r\nContent-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n"
      "Connection: close\r\nContent-Length: " +
      std::to_string(body.size()) + "\r\n\r\n" + body;
}

void TrafficGuard::from_server(std::string_view bytes) {
  if (mode_ == Mode::rejected) return;
  to_job += bytes;
  response_has_begun_ = true;
  if (!response_ || response_->part() == HttpReader::Part::until_close) return;
  unread_response_ += bytes;
  follow_response();
}

void TrafficGuard::follow_response() {
  using Part = HttpReader::Part;
  constexpr int kSwitchingProtocols = 101;
  std::string_view rest = unread_response_;
  while (true) {
    const std::size_t count = response_->take(rest);
    rest.remove_prefix(count);
    const int status = response_->head().status;
    if (response_->part() == Part::done && status / 100 == 1 && status != kSwitchingProtocols) {
      response_ = HttpReader::for_response(has_no_body_);
    } else if (response_->part() >= Part::done) {
      break;
    } else if (count == 0) {
      unread_response_.erase(0, unread_response_.size() - rest.size());
      return;
    }
  }
  const bool has_switched = response_->head().status == kSwitchingProtocols;
  follows_responses_ = response_->part() == Part::done && !has_switched;
  if (has_switched && response_->part() == Part::done && asks_upgrade_ && !request_)
    mode_ = Mode::opaque;
  response_.reset();
  unread_response_.clear();
  advance();
}

std::uint64_t TrafficGuard::unseen_from_job() const {
  if (mode_ == Mode::opaque) return UINT64_MAX;
  return mode_ == Mode::http && request_ ? request_->remaining() : 0;
}

std::uint64_t TrafficGuard::unseen_from_server() const {
  if (mode_ == Mode::opaque || (mode_ == Mode::http && !follows_responses_)) return UINT64_MAX;
  if (mode_ != Mode::http || !response_) return 0;
  return response_->part() == HttpReader::Part::until_close ? UINT64_MAX : response_->remaining();
}

void TrafficGuard::passed_from_job(std::uint64_t count) {
  if (mode_ != Mode::http) return;
  request_->skip(count);
  if (request_->part() == HttpReader::Part::done) request_.reset();
}

void TrafficGuard::passed_from_server(std::uint64_t count) {
  response_has_begun_ = true;
  if (!response_ || response_->remaining() == 0) return;
  response_->skip(count);
  follow_response();
}

}  // namespace ringfence
