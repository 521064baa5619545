#include "uring/cells/launcher_client.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"
#include "shim/posix/packet.hpp"
#include "shim/posix/spawn_settings.hpp"

namespace ringfence {
namespace {

constexpr int kShimFileFd = kSupervisorFd + 1;

Fallible<pid_t> spawn_launcher(const ShimCommand& shim, int socket, int supervisor) {
  SpawnSettings settings;
  // Copies above the targets, so that placing one cannot overwrite another.
  std::vector<Fd> sources;
  for (const auto& [fd, target] : {std::pair{socket, kChannelFd},
                                   {supervisor, kSupervisorFd},
                                   {shim.file.get(), kShimFileFd}}) {
    sources.push_back(RF_TRY(checked_fd(fcntl(fd, F_DUPFD_CLOEXEC, kShimFileFd + 1),
                                        Stage::launcher, "copy a descriptor")));
    settings.place(sources.back().get(), target);
  }
  // It must not hold the caller's pipes open, nor get the signals of the caller's terminal.
  settings.detach();

  std::vector<std::string> words{"ringfence-shim"};
  if (shim.role == ShimCommand::Role::self_exec) words.emplace_back(kSelfExecArgument);
  words.emplace_back(kLauncherArgument);
  words.push_back(std::to_string(kProtocolVersion));
  auto pid = settings.spawn(fd_path(kShimFileFd), words);
  return pid ? pid : os_error(Stage::shim, "start the shim", shim.path, pid.error().code);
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

Fallible<LauncherClient> LauncherClient::start(const ShimCommand& shim, const Configure& config,
                                               int write_history) {
  SocketPair sockets = RF_TRY(make_socket_pair());
  Configure from_here = config;
  from_here.spawning_thread = static_cast<std::uint64_t>(gettid());
  RF_CHECK(send_request(sockets.near.get(), from_here, {write_history}));
  Fd self = RF_TRY(open_pidfd(getpid()));
  const pid_t pid = RF_TRY(spawn_launcher(shim, sockets.far.get(), self.get()));
  self.reset();
  auto pidfd = open_pidfd(pid);
  if (!pidfd) {
    // ESRCH: it has ended already, and the host has reaped it.
    if (pidfd.error().code != ESRCH && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
    return pidfd.error();
  }
  LauncherClient client;
  client.socket = std::move(sockets.near);
  client.pidfd = std::move(*pidfd);
  client.shim_path_ = shim.path;
  return client;
}

Fault LauncherClient::no_answer() const {
  if (greeted_) return {Stage::launcher, EPIPE, "the launcher ended unexpectedly"};
  return {Stage::shim, EPROTO,
          quote(shim_path_) + " did not answer as a ringfence-shim of protocol version " +
              std::to_string(kProtocolVersion) + "; use the shim that came with this ringfence"};
}

Fallible<std::optional<LauncherClient::Message>> LauncherClient::receive(JsonReader& reader) {
  while (true) {
    std::array<char, kMaxPacket> buffer;  // NOLINT(*-member-init): filled by recvmsg
    auto packet = receive_packet(socket.get(), buffer, MSG_DONTWAIT);
    if (!packet && packet.error().code == EAGAIN) return std::optional<Message>();
    std::vector<Frame> frames;
    if (!packet || packet->bytes.empty() || !frames_.feed(packet->bytes, reader, frames)) {
      return no_answer();
    }
    if (frames.empty()) continue;
    Frame& frame = frames.front();
    if (frame.kind == FrameKind::failed && frame.number == 0) return *frame.report.fault;
    if (greeted_) return std::optional(Message{std::move(frame), std::move(packet->fds)});
    if (frame.kind != FrameKind::hello) return no_answer();
    if (frame.number != kProtocolVersion) {
      return Fault{Stage::shim, EPROTO,
                   quote(shim_path_) + " speaks protocol version " + std::to_string(frame.number) +
                       ", and this ringfence version " + std::to_string(kProtocolVersion) +
                       "; install both from one release"};
    }
    greeted_ = true;
  }
}

void LauncherClient::reap() const {
  constexpr auto kByPidfd = static_cast<idtype_t>(3);
  siginfo_t ignored{};
  waitid(kByPidfd, static_cast<id_t>(pidfd.get()), &ignored, WEXITED | WNOHANG);
}

}  // namespace ringfence
