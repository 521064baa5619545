#include "shim/proxy/listener.hpp"

#include <linux/sock_diag.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <list>

#include "core/os/packet.hpp"
#include "core/os/thread.hpp"
#include "core/support/try.hpp"
#include "shim/proxy/dns_streams.hpp"
#include "shim/proxy/name_table.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostConnections = 256;
/// How many packets or connections are taken from one socket before the next is served.
constexpr int kBatch = 8;
/// More packets than a socket's buffer can hold.
constexpr int kWholeBuffer = 1 << 16;

/// A socket in the job's network.
struct ProxySocket {
  int type = 0;
  std::shared_ptr<const Fd> fd;
};

std::uint32_t packets_dropped(const Fd& socket) {
  std::array<std::uint32_t, SK_MEMINFO_VARS> figures{};
  socklen_t size = sizeof figures;
  getsockopt(socket.get(), SOL_SOCKET, SO_MEMINFO, figures.data(), &size);
  return figures[SK_MEMINFO_DROPS];
}

/// Serves one job's DNS queries, SYNs and new connections.
class ProxiedJob {
 public:
  ProxiedJob(ProxyServices& services, std::shared_ptr<JobTraffic> traffic,
             const std::vector<ProxySocket>& sockets)
      : services_(services),
        traffic_(std::move(traffic)),
        sockets_(sockets),
        ports_(traffic_->policy().ports()) {}

  /// Runs until init sends a message on `link`, which means that the job has ended.
  void serve(int link) {
    std::vector<pollfd> fds;
    fds.reserve(sockets_.size() + 1);
    for (const ProxySocket& socket : sockets_) fds.push_back({socket.fd->get(), POLLIN, 0});
    fds.push_back({link, POLLIN, 0});
    while (!is_over_) {
      fds.resize(sockets_.size() + 1);
      dns_streams_.add_to_poll(fds);
      wait_for(fds, std::nullopt);
      is_over_ = fds[sockets_.size()].revents != 0;
      dns_streams_.serve(names_);
      if (is_over_) traffic_->limit_logging_time();
      for (std::size_t index = 0; index < sockets_.size(); ++index) {
        for (int left = is_over_ ? kWholeBuffer : kBatch;
             fds[index].revents != 0 && left > 0 && take_one(sockets_[index]);)
          --left;
      }
    }
  }

  ProxyAnswer close(bool delivers) {
    dns_streams_ = {};
    for (OpenConnection& connection : connections_) {
      if (connection.accepted) connection.accepted->set_value({});
    }
    if (delivers) traffic_->await_delivery();
    for (const OpenConnection& connection : connections_) {
      if (const auto log = connection.log.lock()) log->note_unless_logged();
    }
    for (const ProxySocket& socket : sockets_) {
      if (socket.type == SOCK_RAW && has_sent_syn_)
        traffic_->count_unseen_refusals(packets_dropped(*socket.fd));
    }
    return traffic_->close();
  }

 private:
  /// A connection whose thread has not ended.
  struct OpenConnection {
    Syn syn;
    std::optional<std::promise<AcceptedSocket>> accepted;  // Empty once the socket is accepted.
    std::weak_ptr<ConnectionLog> log;                      // Expires when the thread ends.
  };

  bool take_one(const ProxySocket& socket) {
    const int fd = socket.fd->get();
    if (socket.type == SOCK_STREAM) return hand_over(fd);
    const auto packet = receive_datagram(fd);
    if (!packet) return false;
    if (socket.type == SOCK_RAW) {
      if (const auto syn = Syn::in(*packet))
        syn->is_reset() ? note_closed_port(syn->from) : answer(*syn, socket);
    } else if (auto reply = names_.answer(packet->bytes)) {
      send_datagram(fd, packet->to, packet->from, std::move(*reply));
    }
    return true;
  }

  bool hand_over(int listener) {
    sockaddr_in6 peer{};
    socklen_t size = sizeof peer;
    Fd socket(accept4(listener, reinterpret_cast<sockaddr*>(&peer), &size, SOCK_NONBLOCK));
    if (!socket) {
      // The socket stays readable, so sleep rather than spin until a descriptor is free.
      if (is_shortage(errno) && errno != EAGAIN) wait_for({}, std::chrono::milliseconds(10));
      return false;
    }
    const auto to = SocketAddress::own(socket.get());
    for (OpenConnection& connection : connections_) {
      if (!connection.accepted || connection.syn.from != SocketAddress::of(peer) ||
          connection.syn.to != to)
        continue;
      std::exchange(connection.accepted, std::nullopt)
          ->set_value({traffic_->claim(JobTraffic::Awaited::closing),
                       traffic_->claim(JobTraffic::Awaited::delivery), std::move(socket)});
      return true;
    }
    if (to && to->port == kDnsPort) dns_streams_.add(std::move(socket));
    return true;
  }

  /// The job may only have been waiting for a server of its own, unless the host has one there.
  void note_closed_port(const SocketAddress& tried) {
    const Destination destination = names_.destination_at(tried.address, tried.port);
    Ruling ruling = traffic_->policy().judge_connection(destination);
    if (!ruling.allowed && is_listened_on(tried.port))
      traffic_->note({destination.host(), destination.port, std::move(ruling)}, true);
  }

  void answer(const Syn& syn, const ProxySocket& raw_socket) {
    has_sent_syn_ = true;
    connections_.remove_if(
        [](const OpenConnection& connection) { return connection.log.expired(); });
    // Ignore a retransmitted SYN, which the kernel sends while a server is slow to answer.
    for (const OpenConnection& connection : connections_) {
      if (connection.syn.from == syn.from && connection.syn.sequence == syn.sequence) return;
    }
    const Destination destination = names_.destination_at(syn.to.address, syn.to.port);
    Ruling ruling = traffic_->policy().judge_connection(destination);
    // As with UDP, any address that the job takes for its name server leads to ours.
    if (!ruling.allowed && destination.port == kDnsPort && destination.name.empty())
      return syn.admit(raw_socket.fd->get());
    if (ruling.allowed && !is_over_ && !traffic_->is_cut()) {
      const auto started = start_connection(syn, raw_socket, destination, ruling);
      if (started) return;
      ruling = {false, {}, started.error().message};
    }
    traffic_->note({destination.host(), destination.port, std::move(ruling)}, true);
    // On a port without a listening socket, the kernel has already sent a reset.
    if (ports_.contains(syn.to.port) || syn.to.port == kDnsPort) syn.refuse(raw_socket.fd->get());
  }

  Fallible<> start_connection(const Syn& syn, const ProxySocket& raw_socket,
                              const Destination& destination, const Ruling& ruling) {
    if (connections_.size() >= kMostConnections)
      return Fault{Stage::proxy, EMFILE, "the job has the limit of 256 connections open"};
    std::promise<AcceptedSocket> accepted;
    const auto log = std::make_shared<ConnectionLog>(traffic_, destination, ruling);
    auto parts = std::make_shared<ConnectionParts>(
        ConnectionParts{services_, log, destination, syn, raw_socket.fd, accepted.get_future()});
    RF_TRY(start_thread([parts] { run_connection(std::move(*parts)); })).detach();
    connections_.push_front({syn, std::move(accepted), log});
    return Ok{};
  }

  ProxyServices& services_;
  std::shared_ptr<JobTraffic> traffic_;
  const std::vector<ProxySocket>& sockets_;
  std::set<std::uint16_t> ports_;
  NameTable names_;
  DnsStreams dns_streams_;
  std::list<OpenConnection> connections_;  // The newest first.
  bool has_sent_syn_ = false;
  bool is_over_ = false;
};

std::vector<ProxySocket> sort_out(std::vector<Fd> fds) {
  std::vector<ProxySocket> sockets;
  for (Fd& fd : fds) {
    int type = 0;
    socklen_t size = sizeof type;
    getsockopt(fd.get(), SOL_SOCKET, SO_TYPE, &type, &size);
    sockets.push_back({type, std::make_shared<const Fd>(std::move(fd))});
  }
  return sockets;
}

Fallible<> serve_one_job(int link, ProxyServices& services, std::vector<ProxySocket>& sockets) {
  Message received = RF_TRY(receive_message(link));
  std::vector<Fd> fds;
  while (true) {
    std::ranges::move(received.fds, std::back_inserter(fds));
    if (!received.bytes.empty()) break;
    received = RF_TRY(receive_message(link));
  }
  if (!fds.empty()) sockets = sort_out(std::move(fds));
  const auto opening = unpack<ProxyJobStart>(received.bytes);
  if (!opening) return Fault{Stage::proxy, EPROTO, "ringfence-proxy was sent a malformed job"};
  auto policy = EgressPolicy::of(opening->job);
  if (!policy) return Fault{Stage::proxy, EINVAL, policy.error().message};
  Fd cut = RF_TRY(checked_fd(eventfd(0, 0), Stage::proxy, "make an eventfd in the proxy"));
  ProxiedJob job(services,
                 std::make_shared<JobTraffic>(AuditedJob{opening->job.id, opening->job.key},
                                              std::move(*policy), services.audit, std::move(cut)),
                 sockets);
  const auto trust =
      opening->wants_trust ? RF_TRY(services.authority.files_for_jobs()) : std::vector<int>();
  RF_CHECK(send_message(link, pack(ProxyAnswer()), trust));
  job.serve(link);
  const auto last_message = receive_message(link);
  const auto closing = last_message ? unpack<ProxyJobEnd>(last_message->bytes) : std::nullopt;
  return send_message(link, pack(job.close(closing && closing->delivers)));
}

}  // namespace

void reject_sandbox(int link, const Fault& why) {
  (void)send_message(link, pack(ProxyAnswer{why.message, why.code}), {}, MSG_DONTWAIT);
}

void listen_for_sandbox(Fd link, ProxyServices& services) {
  std::vector<ProxySocket> sockets;
  Fallible<> served = Ok{};
  while (served) served = serve_one_job(link.get(), services, sockets);
  reject_sandbox(link.get(), served.error());
}

}  // namespace ringfence
