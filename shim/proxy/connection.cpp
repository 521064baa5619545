#include "shim/proxy/connection.hpp"

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "shim/proxy/client_hello.hpp"
#include "shim/proxy/dialer.hpp"
#include "shim/proxy/pump.hpp"

namespace ringfence {
namespace {

constexpr auto kHandshakeTimeout = std::chrono::seconds(30);
/// How long to wait for the accepted socket, which never comes if the job has given up.
constexpr auto kAcceptTimeout = std::chrono::seconds(10);

class ProxiedConnection {
 public:
  explicit ProxiedConnection(ConnectionParts parts)
      : parts_(std::move(parts)),
        log_(*parts_.log),
        traffic_(log_.traffic()),
        terms_{traffic_.policy(), parts_.destination},
        inspects_(traffic_.policy().inspects(parts_.destination)) {}

  void run() {
    if (!prepare()) return parts_.syn.refuse(parts_.raw_socket->get());
    parts_.syn.admit(parts_.raw_socket->get());
    const bool has_come = parts_.accepted.wait_for(kAcceptTimeout) == std::future_status::ready;
    AcceptedSocket accepted = has_come ? parts_.accepted.get() : AcceptedSocket();
    if (accepted.socket) carry(accepted);
    log_.note_unless_logged();
  }

 private:
  void carry(AcceptedSocket& accepted) {
    Transport job(std::move(accepted.socket));
    if (inspects_ && !open_tls_if_spoken(job)) return;
    TrafficGuard guard(terms_, [this](const Decision& decision) { return log_.note(decision); });
    const auto dial_late = [&] {
      if (const auto reached = reach_server(job.tls() != nullptr); !reached) {
        log_.note_unreachable(reached.error().message);
        guard.reject(502, "allows this request, but " + reached.error().message);
      }
    };
    const PumpedBytes bytes =
        pump({traffic_, guard, job, server_, dial_late, std::move(accepted.delivery)});
    server_ = {};
    traffic_.count_bytes(parts_.destination, bytes.sent, bytes.received);
  }

  /// Whether to let the job connect. If requests are inspected, the server is not dialled yet.
  bool prepare() {
    auto planned = plan_dial(traffic_.policy(), parts_.destination, parts_.services.upstream);
    if (auto* refusal = std::get_if<Ruling>(&planned))
      return log_.note({parts_.destination.host(), parts_.destination.port, std::move(*refusal)});
    if (const auto* failure = std::get_if<Fault>(&planned)) {
      log_.note_unreachable(failure->message);
      return false;
    }
    plan_ = std::get<DialPlan>(std::move(planned));
    if (plan_.way == DialPlan::Way::plain_requests)
      terms_.for_upstream = parts_.services.upstream->authorization;
    if (inspects_) return !traffic_.is_cut();
    if (!log_.note_allowed()) return false;
    const auto reached = reach_server(false);
    if (!reached) log_.note_unreachable(reached.error().message);
    return static_cast<bool>(reached);
  }

  Fallible<> reach_server(bool in_tls) {
    Transport server(RF_TRY(dial(plan_, parts_.destination, parts_.services.upstream, traffic_)));
    if (in_tls) {
      server.use_tls(RF_TRY(parts_.services.authority.session_to(terms_.destination)));
      if (!shake_hands(server)) {
        return Fault{Stage::proxy, EPROTO,
                     "TLS with the server failed: " + tls_failure(server.tls()) +
                         parts_.services.authority.cure_for_distrust()};
      }
    }
    server_ = std::move(server);
    return Ok{};
  }

  bool shake_hands(Transport& transport) const {
    const auto due = clock_now() + kHandshakeTimeout;
    Transport::TransferResult step = transport.handshake();
    while (step.kind == Transport::TransferResult::Kind::blocked &&
           traffic_.await(transport.socket(), step.awaits, due - clock_now()))
      step = transport.handshake();
    return step.kind == Transport::TransferResult::Kind::done;
  }

  /// The host that the certificate for the job must name.
  Destination name_in_hello(const Transport& job) const {
    const Destination& destination = parts_.destination;
    if (!destination.may_be_local_name) return destination;
    std::string bytes(SSL3_RT_MAX_PACKET_SIZE, '\0');
    bytes.resize(static_cast<std::size_t>(
        std::max<ssize_t>(recv(job.socket(), bytes.data(), bytes.size(), MSG_PEEK), 0)));
    ClientHello hello;
    if (hello.feed(bytes) != ClientHello::Progress::read || !hello.server_name())
      return destination;
    return destination.as_called(*hello.server_name()).value_or(destination);
  }

  bool open_tls_if_spoken(Transport& job) {
    char first = 0;
    if (!traffic_.await(job.socket(), POLLIN, kLongestIdle) ||
        recv(job.socket(), &first, 1, MSG_PEEK) != 1)
      return false;
    // Do not decrypt TLS if the requests would then go to the upstream proxy as plain text.
    if (first != SSL3_RT_HANDSHAKE || terms_.for_upstream) return true;
    auto session = parts_.services.authority.session_as(name_in_hello(job));
    if (!session) return log_.note(terms_.refusal(session.error().message));
    job.use_tls(std::move(*session));
    const bool is_open = shake_hands(job);
    const char* claimed = SSL_get_servername(job.tls(), TLSEXT_NAMETYPE_host_name);
    if (const auto refusal =
            claimed != nullptr ? terms_.take_name("TLS server name", claimed) : std::nullopt)
      return log_.note(*refusal);
    return is_open ||
           log_.note(terms_.refusal("TLS with the job failed: " + tls_failure(job.tls()) +
                                    "; does it trust /ringfence-trust/certificates.pem?"));
  }

  ConnectionParts parts_;
  ConnectionLog& log_;
  JobTraffic& traffic_;
  RequestTerms terms_;
  bool inspects_;
  DialPlan plan_;
  Transport server_;
};

}  // namespace

void run_connection(ConnectionParts parts) { ProxiedConnection(std::move(parts)).run(); }

}  // namespace ringfence
