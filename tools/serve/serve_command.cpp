#include <sys/auxv.h>
#include <sys/resource.h>

#include "core/os/file_identity.hpp"
#include "core/support/path.hpp"
#include "tools/cli/command.hpp"
#include "tools/serve/events.hpp"
#include "tools/serve/listener.hpp"
#include "tools/serve/service.hpp"
#include "tools/serve/tuning.hpp"

namespace ringfence {
namespace {

Result<Fd> take_socket(std::size_t number, const std::string& option) {
  const auto fd = static_cast<int>(number);
  if (struct stat status{}; fd < 3 || fstat(fd, &status) != 0 || !S_ISSOCK(status.st_mode))
    return bad_input(option + " must name an open socket, from descriptor 3 up");
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  return Fd(fd);
}

/// They must not end the process between the socket's appearance and the start of the loop.
void block_only_operator_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kOperatorSignals) sigaddset(&signals, signal);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
}

/// The sockets stay open, so that a client which waits for their end waits for this process's.
void tell_of_end(std::vector<Fd> sockets, bool is_drained) {
  const std::string line = closed_event(is_drained);
  for (Fd& socket : sockets)
    send(socket.release(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/// The path by which this program was started. It is not resolved, since a new release may be
/// installed by changing a symlink.
std::string own_program(const std::string& directory) {
  // NOLINTNEXTLINE(*-reinterpret-cast,performance-no-int-to-ptr): the kernel gives an address
  const std::string path =
      join_path(directory, reinterpret_cast<const char*>(getauxval(AT_EXECFN)));
  const bool names_a_descriptor = is_within(path, "/proc") || is_within(path, "/dev/fd");
  const auto real = read_link(AT_FDCWD, "/proc/self/exe");
  return names_a_descriptor && real ? *real : path;
}

class ServeCommand final : public Command {
 public:
  ServeCommand() { sandbox_.options.queue_limit = 10'000; }

  Usage usage() override {
    Options& options = sandbox_.options;
    return {
        {"ringfence serve [options]", "ringfence serve --socket PATH [options]"},
        "Runs jobs for other programs. With --socket it serves many clients, such as\n"
        "ringfence-client and the Python package, until it gets SIGTERM. ringfence ctl lists and\n"
        "cancels their jobs, SIGQUIT lets the jobs finish and then ends the server, and SIGHUP\n"
        "reopens the results file.\n"
        "Without --socket it reads requests on stdin and writes events to stdout, one JSON object\n"
        "on each line. At the end of stdin it finishes its jobs and exits 0. The requests and the\n"
        "events are listed in server.md in the manual.",
        sandbox_.flags_after(
            {{"Control",
              {text_flag("socket", 0, "PATH",
                         "listen on this Unix socket, for your own user's programs", socket_path_),
               switch_flag(
                   "replace", 0,
                   "take over the socket of a running server, which finishes its jobs and exits",
                   replaces_),
               parsed_flag("predecessor", 0, "FD", "", predecessor_, parse_whole),
               parsed_flag("connection", 0, "FD",
                           "serve one client, on this already connected socket", connection_,
                           parse_whole),
               sandbox_.jobs_flag(),
               parsed_flag("queue", 0, "N",
                           "how many jobs each client may have waiting (default: 10000)",
                           options.queue_limit, parse_whole),
               parsed_flag("queue-bytes", 0, "SIZE",
                           "how much memory each client's waiting jobs may take (default: 256M)",
                           options.queue_bytes, parse_size),
               parsed_flag("memory-budget", 0, "SIZE",
                           "start a job only if its --memory fits into SIZE beside those of the "
                           "running jobs",
                           options.memory_budget, parse_size),
               {"cap", 0, "KEY=VALUE",
                "a ceiling on a limit, as in timeout=1h, which no client can raise or leave out",
                [this](const Words& values) { return settings_->caps.add(values[0]); }}}},
             {"Results",
              {text_flag("results", 0, "FILE", "append each job's record to this file",
                         results_path_),
               switch_flag("resume", 0, "add to the --results file if it exists", resume_),
               switch_flag("overwrite", 0, "replace the --results file if it exists",
                           overwrite_)}}}),
        R"(echo '{"op":"submit","job":{"id":"a","argv":["date"]}}' | ringfence serve)"
        "\nringfence serve -j 16 --timeout 10m < requests.jsonl\n"
        "ringfence serve --socket $XDG_RUNTIME_DIR/ringfence.sock --resource gpu=0,1\n"
        "ringfence serve --socket $XDG_RUNTIME_DIR/ringfence.sock --replace --cap timeout=1h",
        false,
        false,
        "socket replace jobs results cap timeout memory"};
  }

  Result<Ending> run(const Arguments& arguments) override {
    if (!arguments.operands.empty()) return bad_input("serve reads stdin, and takes no file");
    RF_CHECK(sandbox_.check());
    if (resume_ && overwrite_) return bad_input("--resume and --overwrite exclude each other");
    if (replaces_ && overwrite_)
      return bad_input("--replace adds to the results file, so it excludes --overwrite");
    Listener listener;
    Fd connection = RF_TRY(open_socket(listener));
    RF_CHECK(complete_settings(listener, arguments));
    tune_for_serving();
    auto journal = RF_TRY(open_journal());
    Supervisor supervisor = RF_TRY(sandbox_.start());
    RF_CHECK(check_caps_fit(supervisor));
    Service service(supervisor, settings_, std::move(journal));
    RF_CHECK(service.start());
    const Words dropped = dropped_caps();
    if (old_) {
      const ServerLoad load = RF_TRY(old_->take_over());
      listener.claim();
      service.earlier_numbers = load.last_number;
      service.predecessor =
          std::make_unique<Predecessor>(supervisor, service.sharing, std::move(*old_), load);
    }
    if (settings_->listens) service.log(describe_start(listener, supervisor));
    if (!dropped.empty())
      service.log("these caps of the old server no longer hold: " + join(dropped, " ") +
                  "; to keep them, repeat --cap");
    if (!settings_->listens && !connection) {
      const Status served = serve_streams(service);
      Result<Ending> ending = service.finish();
      return ending && !served ? served.error() : ending;
    }
    auto sockets = serve_sockets(service, listener, std::move(connection));
    Result<Ending> ending = service.finish();
    if (!sockets) return sockets.error();
    tell_of_end(std::move(*sockets), ending && service.has_drained_cleanly());
    return ending;
  }

 private:
  /// Returns the socket of --connection, if given. Otherwise sets up `listener`, if one is wanted.
  Result<Fd> open_socket(Listener& listener) {
    if (connection_ && (!socket_path_.empty() || replaces_))
      return bad_input("--connection excludes --socket and --replace");
    if (connection_) return take_socket(*connection_, "--connection");
    RF_CHECK(listener.take_activated());
    if (replaces_ && socket_path_.empty())
      socket_path_ = environment_variable(kServerVariable).value_or("");
    if (listener.descriptor() < 0 && socket_path_.empty() && !predecessor_)
      return replaces_ ? bad_input("--replace needs --socket PATH, or RINGFENCE_SERVER")
                       : Result(Fd());
    block_only_operator_signals();
    if (predecessor_) {
      Fd link = RF_TRY(take_socket(*predecessor_, "--predecessor"));
      // Leave the old server, so that whoever waits for that one, such as systemd, adopts this one.
      if (fork() != 0) _exit(0);
      old_ = RF_TRY(OfferedServer::ask(std::move(link)));
    } else if (replaces_ && listener.descriptor() < 0) {
      old_ = RF_TRY(OfferedServer::ask_at(socket_path_));
    }
    if (old_)
      listener.adopt(std::move(old_->listener), old_->offer.socket_path,
                     old_->offer.is_socket_activated);
    if (listener.descriptor() < 0) RF_CHECK(listener.make(socket_path_));
    if (!listener.path().empty()) sandbox_.options.protect.push_back(listener.path());
    return Fd();
  }

  Status complete_settings(const Listener& listener, const Arguments& arguments) {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    // The old server has raised the limit that we inherited. Jobs must get the one that it had.
    if (predecessor_) limit.rlim_cur = std::min<rlim_t>(old_->offer.open_files, limit.rlim_max);
    if (predecessor_) setrlimit(RLIMIT_NOFILE, &limit);
    settings_->open_files = limit.rlim_cur;
    settings_->listens = listener.descriptor() >= 0;
    settings_->restarts = listener.is_socket_activated();
    if (auto directory = real_path(".")) settings_->directory = std::move(*directory);
    Words& words =
        settings_->command_line = {own_program(settings_->directory), "serve", "--replace"};
    for (const Words& option : arguments.given) {
      if (!is_among(option[0], "--replace --predecessor --overwrite"))
        words.insert(words.end(), option.begin(), option.end());
    }
    return settings_->caps.complete(sandbox_.defaults);
  }

  Words dropped_caps() const {
    Words dropped = old_ ? old_->offer.caps : Words();
    std::erase_if(dropped, [&](const std::string& cap) {
      return settings_->caps.has(cap.substr(0, cap.find('=')));
    });
    return dropped;
  }

  /// Otherwise every job would fail to start.
  Status check_caps_fit(const Supervisor& supervisor) const {
    Job sample;
    settings_->caps.apply(sample);
    if (sample.tmp_size && supervisor.jail() != Jail::namespaces)
      return bad_input("--cap tmp_size needs the namespace jail; drop it, or see ringfence doctor");
    if (const std::size_t cpus = supervisor.stats().free_cpus.size(); sample.cpus > cpus)
      return bad_input("--cap cpus is above the " + std::to_string(cpus) +
                       " that the server has; lower it");
    if (const auto& budget = sandbox_.options.memory_budget;
        budget && sample.memory > budget && !sandbox_.defaults.memory)
      return bad_input(
          "--cap memory is above --memory-budget, so a job without a limit could never start; "
          "lower it, or add --memory");
    return Ok{};
  }

  Result<std::unique_ptr<ServerJournal>> open_journal() {
    if (old_ && (results_path_.empty() || (predecessor_ && !old_->offer.journal_path.empty())))
      results_path_ = old_->offer.journal_path;
    if (results_path_.empty()) {
      if (resume_ || overwrite_) return bad_input("--resume and --overwrite need --results FILE");
      return std::unique_ptr<ServerJournal>();
    }
    if (is_same_regular_file(results_path_, STDIN_FILENO))
      return bad_input("--results names the file of requests; name another file");
    auto journal = std::make_unique<ServerJournal>();
    const auto mode = resume_ || replaces_ ? Journal::Mode::resume
                      : overwrite_         ? Journal::Mode::overwrite
                                           : Journal::Mode::create;
    RF_CHECK(journal->open(results_path_, mode, replaces_));
    sandbox_.options.protect.push_back(journal->path());
    sandbox_.options.watches_protected = settings_->listens;  // It can be rotated.
    return journal;
  }

  std::string describe_start(const Listener& listener, const Supervisor& supervisor) const {
    const Words caps = settings_->caps.describe();
    return std::string(old_ ? "started, in place of the old server" : "started") + ": version " +
           std::string(version()) + ", socket " + listener.path() + ", " +
           std::to_string(supervisor.concurrency()) + " at once, " +
           std::string(to_string(supervisor.jail())) + " jail" +
           (results_path_.empty() ? "" : ", results " + results_path_) +
           (caps.empty() ? "" : ", caps " + join(caps, " "));
  }

  std::shared_ptr<ServerSettings> settings_ = std::make_shared<ServerSettings>();
  SandboxSettings& sandbox_ = settings_->sandbox;
  std::string socket_path_;
  std::optional<std::size_t> connection_;
  std::optional<std::size_t>
      predecessor_;  // The link to a server that started this one for `reload`.
  std::optional<OfferedServer> old_;
  std::string results_path_;
  bool replaces_ = false;
  bool resume_ = false;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> make_serve() { return std::make_unique<ServeCommand>(); }

}  // namespace ringfence
