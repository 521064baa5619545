#include "tools/run/caller.hpp"

#include <sys/signalfd.h>
// This parser is header-only, unlike Debian's simdjson, so the client can be linked statically.
#include <nlohmann/json.hpp>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/io/own_streams.hpp"
#include "tools/io/signals.hpp"

namespace ringfence {

Result<ResultFile> ResultFile::open(const std::string& path) {
  ResultFile result;
  result.path_ = path;
  result.file_ = callers_output_at(path);
  result.is_shared_ = static_cast<bool>(result.file_);
  if (result.is_shared_) return result;
  if (is_same_regular_file(path, STDIN_FILENO))
    return bad_input("--result names the job's input; name another file");
  result.file_ = RF_TRY(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND));
  return result;
}

Status ResultFile::save(const std::string& record) const {
  if (struct stat status{}; !is_shared_ && fstat(file_.get(), &status) == 0 &&
                            S_ISREG(status.st_mode) && status.st_nlink == 0 &&
                            !is_same_file(file_.get(), path_)) {
    return Fault{Stage::result, ESTALE,
                 "something removed " + quote(path_) +
                     " while the job ran; keep it where the job may not write"};
  }
  // The job may have added to a shared file through another descriptor.
  if (is_shared_) lseek(file_.get(), 0, SEEK_END);
  // A pipe or a device cannot be truncated, and gives EINVAL.
  if (!is_shared_ && ftruncate(file_.get(), 0) != 0 && errno != EINVAL)
    return os_error(Stage::result, "write", path_);
  const Status written = write_all(file_.get(), record + '\n');
  return written ? written : os_error(Stage::result, "write", path_, written.error().code);
}

Result<Caller> Caller::for_program(const std::vector<int>& stop_signals) {
  Caller caller;
  sigemptyset(&caller.signals_);
  for (const int signal : stop_signals) sigaddset(&caller.signals_, signal);
  caller.signal_fd_ = RF_TRY(checked_fd(signalfd(-1, &caller.signals_, SFD_CLOEXEC | SFD_NONBLOCK),
                                        Stage::submit, "open a signalfd"));
  return caller;
}

Result<Caller> Caller::for_person() {
  std::vector signals{SIGINT, SIGTERM, SIGHUP, SIGTSTP, SIGWINCH};
  std::erase_if(signals, [](int signal) {
    struct sigaction action {};
    return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
  });
  Caller caller = RF_TRY(for_program(signals));
  caller.duplicate_time_ = kDuplicateSignalTime;
  return caller;
}

Result<RunEnd> Caller::follow(SessionLink& link) {
  // Block the signals before the job starts, so that each one is read from the signalfd.
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  RF_CHECK(link.begin());
  for (std::string heard; !has_ended_;) {
    std::size_t end = heard.size();
    heard += RF_TRY(link.receive(
        descriptor(), cancel_at_ ? std::optional(*cancel_at_ - clock_now()) : std::nullopt));
    RF_CHECK(pass_on_signal(link));
    if (cancel_at_ && clock_now() >= *cancel_at_) {
      cancel_at_.reset();
      RF_CHECK(link.send(Control::cancel));
    }
    for (; (end = heard.find('\n', end)) != std::string::npos; end = 0) {
      RF_CHECK(obey(heard.substr(0, end), link));
      heard.erase(0, end + 1);
    }
  }
  modes_.reset();
  if (result_ && !end_.record.empty()) RF_CHECK(result_->save(end_.record));
  return std::move(end_);
}

Status Caller::pass_on_signal(SessionLink& link) {
  signalfd_siginfo info{};
  if (read(descriptor(), &info, sizeof info) <= 0) return Ok{};
  const auto signal = static_cast<int>(info.ssi_signo);
  if (signal == SIGWINCH) return link.send(Control::resized);
  if (signal == SIGTSTP) {
    RF_CHECK(link.send(Control::freeze));
    (void)raise(SIGSTOP);
    return link.send(Control::thaw);
  }
  if (end_.ending.signal == 0) {
    end_.ending.signal = signal;
    // Delay the cancel until any duplicate has arrived, so that a later signal counts as a second.
    cancel_at_ = clock_now() + duplicate_time_;
  }
  if (cancel_at_) return Ok{};
  has_ended_ = std::exchange(has_killed_, true) && link.may_be_abandoned();
  return link.send(Control::kill);
}

Status Caller::obey(const std::string& line, SessionLink& link) {
  // A record may be large, and is saved as it came, so it is not parsed.
  if (line.starts_with(R"({"event":"result")")) {
    constexpr std::string_view kKey = R"("record":)";
    const std::size_t start = line.find(kKey) + kKey.size();
    end_.record = line.substr(start, line.size() - 1 - start);
    return Ok{};
  }
  try {
    const auto event = nlohmann::json::parse(line);
    const std::string kind = event.at("event");
    if (kind == "stopped") return follow_job_into_stop(link);
    if (kind == "output") return write_all(STDOUT_FILENO, event.at("data").get<std::string>());
    if (kind == "notice") say_all({event.at("message")});
    if (kind == "closed" || (kind == "error" && event.at("error") == "closing")) {
      // The job was never accepted. It may be offered to the next server, unless we were stopped.
      has_ended_ = end_.ending.signal != 0;
      if (has_ended_) return Ok{};
      return Fault{Stage::submit, ESHUTDOWN, event.value("message", "the server has shut down")};
    }
    if (kind == "error") {
      return Fault{event.at("error") == "bad_request" ? Stage::input : Stage::submit, 0,
                   event.at("message")};
    }
    if (kind == "prepare") {
      const std::string path = event.at("result_base64");
      RF_CHECK(prepare(from_base64(path).value_or(""), event.at("terminal")));
      return link.send(Control::ready);
    }
    if (kind == "exit") {
      end_.ending.status = event.at("status");
      event.at("messages").get_to(end_.messages);
      has_ended_ = true;
    }
    return Ok{};
  } catch (const nlohmann::json::exception&) {
    return Fault{Stage::submit, EPROTO,
                 "the server said " + quote(line) + "; is it of another release? Restart it"};
  }
}

Status Caller::prepare(const std::string& result_path, bool takes_terminal) {
  // Either step may block for ever, as opening a named pipe does, so let signals end this process.
  pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
  if (!result_path.empty()) result_ = RF_TRY(ResultFile::open(result_path));
  if (takes_terminal) modes_ = std::make_unique<TerminalModes>();
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  return Ok{};
}

/// The job has suspended its own process group, as an editor does on Ctrl-Z. Without the sandbox we
/// would be in that group, so suspend our group too.
Status Caller::follow_job_into_stop(SessionLink& link) const {
  if (!is_in_foreground()) return Ok{};  // Ctrl-Z cannot have been the cause.
  // If our group leads the session, no shell could continue it. Resume the job instead.
  if (getpgrp() == getsid(0) || sigismember(&signals_, SIGTSTP) != 1)
    return link.send(Control::thaw);
  kill(0, SIGTSTP);
  return Ok{};
}

void say_all(const Words& lines) {
  for (const std::string& line : lines) (void)write_all(STDERR_FILENO, "ringfence: " + line + '\n');
}

}  // namespace ringfence
