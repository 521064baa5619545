#include "shim/proxy/pump.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"

namespace ringfence {
namespace {

constexpr auto kLongestDrain = std::chrono::seconds(2);
constexpr std::size_t kPumpBuffer = 64U << 10U;
constexpr int kProbeSeconds = 20;
constexpr int kPipeSize = 1 << 20;

using TransferKind = Transport::TransferResult::Kind;

/// One direction of a connection.
struct Flow {
  enum class Phase : std::uint8_t { flowing, ending, breaking, over, broken };

  Transport& from;
  Transport& to;
  std::string& due;
  bool is_from_job;
  Phase phase = Phase::flowing;
  bool was_rejected = false;
  std::size_t written = 0;  // How many bytes of `due` have been written.
  Pipe pipe;
  std::size_t in_pipe = 0;
  std::uint64_t bytes = 0;
  pollfd awaited{-1, 0, 0};
};

class Pump {
 public:
  explicit Pump(PumpParts parts)
      : parts_(std::move(parts)),
        guard_(parts_.guard),
        up_{parts_.job, parts_.server, guard_.to_server, true},
        down_{parts_.server, parts_.job, guard_.to_job, false} {}

  PumpedBytes run() {
    while (!parts_.traffic.is_cut() && goes_on()) {
      const bool moved_up = step(up_);
      const bool moved_down = step(down_);
      if (guard_.has_rejected()) wind_down();
      review_claims();
      if (!moved_up && !moved_down && !await_more()) break;
    }
    if (guard_.has_rejected() && down_.phase == Flow::Phase::over) await_jobs_end();
    return {up_.bytes, down_.bytes};
  }

 private:
  bool goes_on() const {
    if (up_.phase == Flow::Phase::broken || down_.phase == Flow::Phase::broken) return false;
    if (up_.phase != Flow::Phase::over) return true;
    return down_.phase != Flow::Phase::over && (parts_.server || guard_.has_rejected());
  }

  void review_claims() {
    if (up_.phase == Flow::Phase::over && parts_.delivery) {
      parts_.delivery.reset();
      intake_.reset();
      // Only a keepalive probe can tell a job that has closed from one that waits for the answer.
      set_socket_option(parts_.job.socket(), IPPROTO_TCP, TCP_KEEPIDLE, kProbeSeconds);
      set_socket_option(parts_.job.socket(), SOL_SOCKET, SO_KEEPALIVE, 1);
    } else if (!intake_ && up_.awaited.fd >= 0 && up_.awaited.fd == parts_.server.socket()) {
      intake_ = parts_.traffic.claim(JobTraffic::Awaited::intake);
    }
  }

  /// Waits until a socket is ready. False on a timeout, or if the job has closed its socket.
  bool await_more() const {
    const bool job_is_done = up_.phase == Flow::Phase::over;
    std::array fds{job_is_done ? pollfd{parts_.job.socket(), 0, 0} : up_.awaited, down_.awaited,
                   pollfd{parts_.traffic.cut_signal(), POLLIN, 0}};
    // A job that is stuck sending to a dead server would never read the rest, so wait only briefly.
    const bool may_be_stuck = up_.was_rejected && down_.awaited.fd == parts_.job.socket();
    return wait_for(fds, may_be_stuck ? Duration(kLongestDrain) : kLongestIdle) > 0 &&
           !(job_is_done && fds[0].revents != 0);
  }

  void wind_down() {
    up_.phase = Flow::Phase::over;
    if (down_.phase == Flow::Phase::flowing)
      down_.phase = guard_.has_sent_error() ? Flow::Phase::ending : Flow::Phase::breaking;
  }

  /// Drains the job's socket. A close with unread data sends a reset, which could lose our reply.
  void await_jobs_end() {
    const auto due = clock_now() + kLongestDrain;
    while (clock_now() < due &&
           parts_.traffic.await(parts_.job.socket(), POLLIN, due - clock_now()) &&
           recv(parts_.job.socket(), buffer_.data(), buffer_.size(), 0) > 0) {
    }
  }

  /// Returns whether the flow made progress. If not, `flow.awaited` says what to poll for.
  bool step(Flow& flow) {
    flow.awaited.fd = -1;
    if (flow.phase >= Flow::Phase::over) return false;
    if (flow.in_pipe > 0 || !flow.due.empty()) return deliver(flow);
    if (flow.phase != Flow::Phase::flowing) return conclude(flow);
    if (!flow.from || (flow.is_from_job && !guard_.takes_from_job())) return false;
    return take_in(flow);
  }

  static bool is_blocked(Flow& flow, const Transport& transport,
                         const Transport::TransferResult& step) {
    if (step.kind == TransferKind::blocked) flow.awaited = {transport.socket(), step.awaits, 0};
    return step.kind == TransferKind::blocked;
  }

  bool deliver(Flow& flow) {
    if (!flow.to) {
      parts_.dial();
      return true;
    }
    const bool is_piped = flow.in_pipe > 0;
    const Transport::TransferResult step =
        is_piped ? flow.to.write_from(flow.pipe.read.get(), flow.in_pipe)
                 : flow.to.write(std::string_view(flow.due).substr(flow.written));
    if (is_blocked(flow, flow.to, step)) return false;
    // A failed write ends only this direction, since the peer may have sent a reply that says why.
    flow.was_rejected = step.kind != TransferKind::done;
    if (flow.was_rejected) flow.phase = Flow::Phase::over;
    if (flow.is_from_job) flow.bytes += step.bytes;
    if (is_piped) {
      flow.in_pipe -= step.bytes;
    } else if ((flow.written += step.bytes) == flow.due.size()) {
      flow.due.clear();
      flow.written = 0;
    }
    return true;
  }

  bool conclude(Flow& flow) {
    const bool is_whole = flow.phase == Flow::Phase::ending;
    if (flow.to) {
      const bool with_close_notify = guard_.has_rejected() || flow.from.ended_cleanly();
      if (is_blocked(flow, flow.to, is_whole ? flow.to.finish(with_close_notify) : flow.to.flush()))
        return false;
    }
    flow.phase = is_whole ? Flow::Phase::over : Flow::Phase::broken;
    return true;
  }

  /// Pipes count against a per-user quota, so only a flow that has carried much gets one.
  static bool has_pipe(Flow& flow) {
    if (flow.pipe.read || flow.bytes < 4 * kPumpBuffer || flow.from.tls() != nullptr ||
        flow.to.tls() != nullptr)
      return static_cast<bool>(flow.pipe.read);
    auto pipe = make_pipe(O_NONBLOCK);
    if (!pipe) return false;
    flow.pipe = std::move(*pipe);
    fcntl(flow.pipe.write.get(), F_SETPIPE_SZ, kPipeSize);
    return true;
  }

  bool take_in(Flow& flow) {
    const std::uint64_t unseen =
        flow.is_from_job ? guard_.unseen_from_job() : guard_.unseen_from_server();
    Transport::TransferResult step{TransferKind::blocked};
    if (unseen > 0 && has_pipe(flow)) {
      step = flow.from.read_into(flow.pipe.write.get(), std::min<std::uint64_t>(unseen, kPipeSize));
      flow.in_pipe = step.bytes;
    }
    if (flow.in_pipe > 0) {
      flow.is_from_job ? guard_.passed_from_job(step.bytes) : guard_.passed_from_server(step.bytes);
    } else if (step.kind != TransferKind::failed) {
      // This also runs after a splice that moved nothing, since splice cannot pass TCP urgent data.
      step = flow.from.read(buffer_);
      if (is_blocked(flow, flow.from, step)) return false;
      const std::string_view bytes(buffer_.data(), step.bytes);
      if (!bytes.empty()) flow.is_from_job ? guard_.from_job(bytes) : guard_.from_server(bytes);
    }
    if (!flow.is_from_job) flow.bytes += step.bytes;
    if (step.kind == TransferKind::ended) flow.phase = Flow::Phase::ending;
    if (step.kind == TransferKind::failed) flow.phase = Flow::Phase::breaking;
    return true;
  }

  PumpParts parts_;
  TrafficGuard& guard_;
  Flow up_;
  Flow down_;
  JobTraffic::Claim intake_;
  std::vector<char> buffer_ = std::vector<char>(kPumpBuffer);
};

}  // namespace

PumpedBytes pump(PumpParts parts) { return Pump(std::move(parts)).run(); }

}  // namespace ringfence
