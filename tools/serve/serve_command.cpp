#include <sys/epoll.h>

#include "core/os/file_identity.hpp"
#include "tools/cli/command.hpp"
#include "tools/serve/listener.hpp"
#include "tools/serve/service.hpp"

namespace ringfence {
namespace {

class ServeCommand final : public Command {
 public:
  ServeCommand() { sandbox_.options.queue_limit = 10'000; }

  Usage usage() override {
    Options& options = sandbox_.options;
    return {
        {"ringfence serve [options]", "ringfence serve --socket PATH [options]"},
        "Takes requests on stdin and writes events to stdout, one JSON object a line.\n"
        R"(In: {"op":"submit","job":{...},"stream":false} and {"op":"cancel","id":"..."};)"
        "\nalso input, signal, resize, stats and hello.\n"
        "Out: objects whose \"event\" is started, output, drained, result, stats or error.\n"
        "At the end of the input it finishes the jobs that it has, and exits 0.\n"
        "With a socket, it serves many clients in the same way, until it is interrupted.",
        {{"Control",
          {text_flag("socket", 0, "PATH", "serve your own user's clients on this Unix socket",
                     socket_path_),
           parsed_flag("connection", 0, "FD", "serve just the peer of this connected socket",
                       connection_, parse_whole),
           sandbox_.jobs_flag(),
           parsed_flag("queue", 0, "N",
                       "a client's jobs that may wait before it answers busy (default: 10000)",
                       options.queue_limit, parse_whole),
           parsed_flag("queue-bytes", 0, "SIZE", "and the most that they may hold (default: 256M)",
                       options.queue_bytes, parse_size),
           parsed_flag("memory-budget", 0, "SIZE",
                       "run only as many as fit, by their memory limits", options.memory_budget,
                       parse_size)}},
         {"Results",
          {text_flag("results", 0, "FILE", "append each job's record to this file", results_path_),
           switch_flag("resume", 0, "add to it if it exists", resume_),
           switch_flag("overwrite", 0, "replace it if it exists", overwrite_)}},
         sandbox_.job_flags(),
         sandbox_.supervisor_flags()},
        R"(echo '{"op":"submit","job":{"id":"a","argv":["date"]}}' | ringfence serve)"
        "\nringfence serve -j 16 --timeout 10m < requests.jsonl\n"
        "ringfence serve --socket $XDG_RUNTIME_DIR/ringfence.sock --resource gpu=0,1",
        false,
        false,
        "socket jobs results timeout memory"};
  }

  Result<Ending> run(const Arguments& arguments) override {
    if (!arguments.operands.empty()) return bad_input("serve reads stdin, and takes no file");
    RF_CHECK(sandbox_.check());
    Listener listener;
    Fd connection = RF_TRY(open_socket(listener));
    auto results = RF_TRY(open_results());
    const bool has_sockets = connection || listener.descriptor() >= 0;
    Fd epoll;
    if (has_sockets)
      epoll = RF_TRY(checked_fd(epoll_create1(EPOLL_CLOEXEC), Stage::backend, "set up epoll"));
    Supervisor supervisor = RF_TRY(sandbox_.start());
    Service service(supervisor, sandbox_, std::move(results));
    RF_CHECK(service.start());
    const Status served = has_sockets ? serve_sockets(service, listener.descriptor(),
                                                      std::move(connection), epoll.get())
                                      : serve_streams(service);
    Result<Ending> ending = service.finish();
    return ending && !served ? served.error() : ending;
  }

 private:
  /// Returns the socket of --connection, if given. Otherwise sets up `listener`, if one is wanted.
  Result<Fd> open_socket(Listener& listener) {
    if (connection_) {
      if (!socket_path_.empty()) return bad_input("--socket and --connection exclude each other");
      const auto number = static_cast<int>(*connection_);
      if (struct stat status{};
          number < 3 || fstat(number, &status) != 0 || !S_ISSOCK(status.st_mode))
        return bad_input("--connection must name an open socket, from descriptor 3 up");
      fcntl(number, F_SETFD, FD_CLOEXEC);
      return Fd(number);
    }
    RF_CHECK(listener.take_activated());
    if (listener.descriptor() < 0 && !socket_path_.empty()) RF_CHECK(listener.make(socket_path_));
    if (!listener.path().empty()) sandbox_.options.protect.push_back(listener.path());
    return Fd();
  }

  Result<std::unique_ptr<ServedResults>> open_results() {
    if (resume_ && overwrite_) return bad_input("--resume and --overwrite exclude each other");
    if (results_path_.empty()) {
      if (resume_ || overwrite_) return bad_input("--resume and --overwrite need --results FILE");
      return std::unique_ptr<ServedResults>();
    }
    if (is_same_regular_file(results_path_, STDIN_FILENO))
      return bad_input("--results names the file of requests; name another file");
    auto results = std::make_unique<ServedResults>();
    const auto mode = resume_      ? Journal::Mode::resume
                      : overwrite_ ? Journal::Mode::overwrite
                                   : Journal::Mode::create;
    RF_CHECK(results->journal.open(results_path_, mode, results->history));
    sandbox_.options.protect.push_back(results_path_);
    return results;
  }

  SandboxSettings sandbox_{false};
  std::string socket_path_;
  std::optional<std::size_t> connection_;
  std::string results_path_;
  bool resume_ = false;
  bool overwrite_ = false;
};

}  // namespace

std::unique_ptr<Command> make_serve() { return std::make_unique<ServeCommand>(); }

}  // namespace ringfence
