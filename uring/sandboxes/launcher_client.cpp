#include "uring/sandboxes/launcher_client.hpp"

#include <sys/socket.h>

#include <array>
#include <csignal>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "uring/sandboxes/helper_programs.hpp"

namespace ringfence {
namespace {

Fallible<Fd> start_launcher(const ShimCommand& shim, int socket) {
  std::vector<std::string> words{"ringfence-shim"};
  if (shim.role == ShimCommand::Role::self_exec) words.emplace_back(kSelfExecArgument);
  words.emplace_back(kLauncherArgument);
  words.push_back(std::to_string(kProtocolVersion));
  auto pidfd = start_helper(shim, words, socket, current_environment());
  if (pidfd || pidfd.error().stage != Stage::helper) return pidfd;
  return os_error(Stage::shim, "start the shim", shim.path, pidfd.error().code);
}

}  // namespace

Fallible<> send_request(int socket, const Request& request, std::vector<int> fds) {
  std::string bytes = encode_request(request);
  Fd long_form;
  if (bytes.size() > kMaxPacket) {
    long_form = RF_TRY(memory_file(bytes));
    fds.push_back(long_form.get());
    bytes = encode_request(Indirect{});
  }
  return send_packet(socket, bytes, fds, MSG_DONTWAIT);
}

Fallible<LauncherClient> LauncherClient::start(const ShimCommand& shim, Jail jail) {
  SocketPair sockets = RF_TRY(make_socket_pair());
  RF_CHECK(send_request(sockets.near.get(), ChooseJail{jail}));
  LauncherClient client;
  client.pidfd = RF_TRY(start_launcher(shim, sockets.far.get()));
  client.socket = std::move(sockets.near);
  client.shim_path_ = shim.path;
  return client;
}

LauncherClient::~LauncherClient() {
  if (is_configured_ || !pidfd) return;
  // It has no sandbox and has changed nothing on the host, and nobody else will reap it.
  signal_pidfd(pidfd.get(), SIGKILL);
  wait_for(pidfd.get(), POLLIN, std::nullopt);
  reap_helper(pidfd);
}

Fallible<> LauncherClient::configure(Configure config, int write_history) {
  config.spawning_thread = static_cast<std::uint64_t>(gettid());
  auto sent = send_request(socket.get(), config, {write_history});
  // If the launcher has ended already, `receive` will tell why.
  if (!sent && sent.error().code != EPIPE && sent.error().code != ECONNRESET) return sent;
  is_configured_ = true;
  return Ok{};
}

Fault LauncherClient::no_answer() const {
  if (greeted_)
    return {Stage::launcher, EPIPE,
            "the helper process that builds sandboxes ended unexpectedly; run ringfence doctor"};
  return {Stage::shim, EPROTO,
          quote(shim_path_) + " did not answer as a ringfence-shim of protocol version " +
              std::to_string(kProtocolVersion) + "; use the shim that came with this ringfence"};
}

Fallible<> LauncherClient::check_hello(std::string_view packet) const {
  const auto version = decode_hello(packet);
  if (!version) return no_answer();
  if (*version == kProtocolVersion) return Ok{};
  return Fault{Stage::shim, EPROTO,
               quote(shim_path_) + " speaks protocol version " + std::to_string(*version) +
                   ", and this ringfence version " + std::to_string(kProtocolVersion) +
                   "; install both from one release"};
}

Fallible<std::optional<LauncherClient::Reply>> LauncherClient::receive() {
  while (true) {
    std::array<char, kMaxPacket> buffer;  // NOLINT(*-member-init): filled by recvmsg
    auto packet = receive_packet(socket.get(), buffer, MSG_DONTWAIT);
    if (!packet && packet.error().code == EAGAIN) return std::optional<Reply>();
    if (!packet || packet->bytes.empty()) return no_answer();
    if (!greeted_) {
      RF_CHECK(check_hello(packet->bytes));
      greeted_ = true;
      continue;
    }
    std::vector<Frame> frames;
    if (!frames_.feed(packet->bytes, frames)) return no_answer();
    if (frames.empty()) continue;
    Frame& frame = frames.front();
    if (frame.kind == FrameKind::failed && frame.number == 0) return *frame.report.fault;
    return std::optional(Reply{std::move(frame), std::move(packet->fds)});
  }
}

}  // namespace ringfence
