#include "tools/run/session.hpp"

#include <sys/signalfd.h>
#include <sys/stat.h>

#include <array>
#include <csignal>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/try.hpp"
#include "tools/io/make_flags.hpp"
#include "tools/io/own_streams.hpp"
#include "tools/io/peer.hpp"
#include "tools/io/result_file.hpp"
#include "tools/io/terminal_modes.hpp"
#include "tools/run/client_protocol.hpp"

namespace ringfence {
namespace {

std::string packed(std::span<const std::string> words) {
  std::string bytes;
  for (const std::string& word : words) (bytes += word) += '\0';
  return to_base64(bytes);
}

/// All that the job may come to need. The server passes on only those that it does.
Result<std::vector<int>> descriptors_to_send(const Words& words) {
  constexpr std::size_t kMostInPacket = 40;
  std::set<int> numbers = descriptors_named_in(words);
  for (const int end : MakeFlags(environment_variable("MAKEFLAGS").value_or("")).ends)
    numbers.insert(end);
  fill_closed_streams();
  numbers.insert({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  std::erase_if(numbers, [](int fd) { return fd > STDERR_FILENO && !is_callers(fd); });
  if (numbers.size() > kMostInPacket)
    return bad_input("a job can have up to 32 of your descriptors; use named pipes for more");
  return std::vector(numbers.begin(), numbers.end());
}

Result<std::string> request_for(const Words& words, const std::vector<int>& descriptors) {
  const auto directory = real_path(".");
  if (!directory)
    return os_error(Stage::cwd, "find the working directory", {}, directory.error().code);
  std::vector<std::string> environment = current_environment();
  // No job can reach the server.
  std::erase_if(environment, [](const std::string& entry) {
    return entry.starts_with(std::string(kServerVariable) + '=');
  });
  const mode_t mask = umask(0);
  umask(mask);
  JsonWriter json;
  json.open('{').field("op", std::string_view("run")).field("arguments_base64", packed(words));
  json.field("directory_base64", to_base64(*directory)).field("umask", mask);
  json.field("environment_base64", packed(environment)).field("descriptors", descriptors);
  return json.close('}').take() + '\n';
}

/// Takes the signals that are passed on to the job. For an action, also if they were ignored at
/// start-up.
class HeldSignals {
 public:
  explicit HeldSignals(const ActionManners* manners) {
    sigemptyset(&held_);
    for (const int signal : manners != nullptr
                                ? manners->stop_signals
                                : std::vector{SIGINT, SIGTERM, SIGHUP, SIGTSTP, SIGWINCH}) {
      struct sigaction action {};
      sigaction(signal, nullptr, &action);
      if (manners != nullptr || action.sa_handler != SIG_IGN) sigaddset(&held_, signal);
    }
    fd_.reset(signalfd(-1, &held_, SFD_CLOEXEC));
    if (fd_) pthread_sigmask(SIG_BLOCK, &held_, nullptr);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_UNBLOCK, &held_, nullptr); }
  /// From now on they stay blocked.
  void keep() { sigemptyset(&held_); }

  int descriptor() const { return fd_.get(); }
  int take() const {
    signalfd_siginfo info{};
    return read(fd_.get(), &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
  }

 private:
  sigset_t held_{};
  Fd fd_;
};

constexpr Duration kStallInterval = std::chrono::milliseconds(500);

class Session {
 public:
  /// `manners` is null but for an action.
  Session(int socket, const ActionManners* manners) : socket_(socket), manners_(manners) {}

  const std::string& usage() const { return usage_; }

  Result<Ending> follow() {
    while (!status_) {
      std::array fds{pollfd{socket_, POLLIN, 0},
                     pollfd{signals_ ? signals_->descriptor() : -1, POLLIN, 0},
                     pollfd{manners_ != nullptr ? manners_->parent : -1, POLLIN, 0}};
      if (wait_for(fds, kStallInterval) == 0) look_at_output();
      if (fds[1].revents != 0) pass_on(signals_->take());
      if (fds[2].revents != 0) (void)raise(SIGKILL);
      if (fds[0].revents != 0) RF_CHECK(listen());
    }
    // One that comes now must not replace the action's status.
    if (manners_ != nullptr && signals_) signals_->keep();
    return Ending{*status_, interrupt_};
  }

 private:
  void tell(std::string_view word) const { (void)send_packet(socket_, std::string(word) + '\n'); }

  /// A job that waits for its reader should not keep other clients' jobs from starting.
  void look_at_output() {
    std::array outputs{pollfd{STDOUT_FILENO, POLLOUT, 0}, pollfd{STDERR_FILENO, POLLOUT, 0}};
    const bool is_full = wait_for(outputs, Duration::zero()) < 2;
    if (std::exchange(is_stalled_, is_full) != is_full)
      tell(is_full ? to_server::kStalled : to_server::kFlowing);
  }

  void pass_on(int signal) {
    // `timeout`, sudo and service managers pass one signal on twice.
    constexpr auto kEchoTime = std::chrono::milliseconds(50);
    if (signal == SIGWINCH) {
      tell(to_server::kResized);
    } else if (signal == SIGTSTP) {
      tell(to_server::kFreeze);
      (void)raise(SIGSTOP);
      tell(to_server::kThaw);
    } else if (interrupt_ == 0) {
      interrupt_ = signal;
      interrupted_at_ = clock_now();
      tell(to_server::kCancel);
    } else if (manners_ != nullptr) {
      tell(to_server::kKill);
    } else if (clock_now() - interrupted_at_ > kEchoTime) {
      // A server that hangs must not keep its client.
      if (std::exchange(has_killed_, true)) status_ = kOwnFailure;
      tell(to_server::kKill);
    }
  }

  Status listen() {
    std::array<char, 16U << 10U> buffer;  // NOLINT(*-member-init): filled by recvmsg
    const auto packet = receive_packet(socket_, buffer);
    if (!packet || packet->bytes.empty())
      return bad_input("the server went away before the job's end, which is thus unknown");
    std::size_t end = heard_.size();
    heard_ += packet->bytes;
    for (; (end = heard_.find('\n', end)) != std::string::npos; end = 0) {
      RF_CHECK(obey(std::string_view(heard_).substr(0, end)));
      heard_.erase(0, end + 1);
    }
    return Ok{};
  }

  Status obey(std::string_view line) {
    const std::string_view word = line.substr(0, line.find(' '));
    const std::string text(line.substr(std::min(word.size() + 1, line.size())));
    if (word == to_client::kSay) {
      (void)write_all(STDERR_FILENO, "ringfence: " + text + '\n');
    } else if (word == to_client::kPrint) {
      return write_all(STDOUT_FILENO, from_base64(text).value_or(""));
    } else if (word == to_client::kOpen) {
      signals_.reset();  // A named pipe may never open.
      result_ = RF_TRY(ResultFile::open(from_base64(text).value_or("")));
      signals_.emplace(manners_);
    } else if (word == to_client::kTerminal) {
      modes_.emplace();
    } else if (word == to_client::kAsk) {
      tell(to_server::kReady);
    } else if (word == to_client::kStopped) {
      follow_job_into_stop();
    } else if (word == to_client::kRecord && result_) {
      return result_->save(text);
    } else if (word == to_client::kUsage) {
      usage_ = text;
    } else if (word == to_client::kExit) {
      status_ = to_number<int>(text).value_or(kOwnFailure);
    } else {
      // A server refuses a client before it knows which kind that is.
      constexpr std::string_view kMessage = R"("message":")";
      const std::size_t at = line.find(kMessage);
      if (at == std::string_view::npos) return bad_input("the server said " + quote(line));
      return bad_input(std::string(line.substr(0, line.rfind('"')).substr(at + kMessage.size())));
    }
    return Ok{};
  }

  void follow_job_into_stop() const {
    if (!is_in_foreground()) return;
    // Without a shell above it, the group could never be continued.
    if (getpgrp() == getsid(0)) return tell(to_server::kThaw);
    kill(0, SIGTSTP);
  }

  int socket_;
  const ActionManners* manners_;
  std::optional<HeldSignals> signals_{std::in_place, manners_};
  std::string usage_;
  std::string heard_;
  std::optional<ResultFile> result_;
  std::optional<TerminalModes> modes_;
  std::optional<int> status_;
  int interrupt_ = 0;
  Duration interrupted_at_{};
  bool has_killed_ = false;
  bool is_stalled_ = false;
};

Status send_run(int socket, const Words& words, const std::vector<int>& descriptors) {
  (void)signal(SIGPIPE, SIG_IGN);
  const std::string request = RF_TRY(request_for(words, descriptors));
  // A server that refuses us says why, and that is still to be read.
  constexpr std::size_t kFirstPiece = 32U << 10U;
  const auto sent =
      send_packet(socket, std::string_view(request).substr(0, kFirstPiece), descriptors);
  if (!sent && sent.error().code != EPIPE)
    return os_error(Stage::submit, "send the job to the server", {}, sent.error().code);
  if (request.size() > kFirstPiece)
    (void)write_all(socket, std::string_view(request).substr(kFirstPiece));
  return Ok{};
}

}  // namespace

Result<Fd> connect_to_server(const std::string& server) {
  const sockaddr_un address = RF_TRY(address_of_socket(server));
  Fd socket = RF_TRY(new_unix_socket());
  if (connect(socket.get(), as_general(address), sizeof address) != 0) {
    Error error = os_error(Stage::submit, "reach the server at", server);
    error.message += error.code == EACCES
                         ? "; each user needs a server of their own"
                         : "; start ringfence serve --socket there, or unset RINGFENCE_SERVER";
    return error;
  }
  if (const Status sound = check_server(socket.get()); !sound)
    return within("the server at " + quote(server) + " is refused", sound.error());
  return socket;
}

Result<Ending> run_through(const std::string& server, const Words& words) {
  const std::vector<int> descriptors = RF_TRY(descriptors_to_send(words));
  const Fd socket = RF_TRY(connect_to_server(server));
  // First, so that no signal comes between the job's start and our passing it on.
  Session session(socket.get(), nullptr);
  RF_CHECK(send_run(socket.get(), words, descriptors));
  return session.follow();
}

Result<ActionEnd> run_action_through(int socket, const Words& words, const ActionManners& manners) {
  Session session(socket, &manners);
  RF_CHECK(send_run(socket, words, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}));
  const int status = RF_TRY(session.follow()).status;
  return ActionEnd{status, session.usage()};
}

}  // namespace ringfence
