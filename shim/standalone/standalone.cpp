#include "shim/standalone/standalone.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
// Header-only, unlike Debian's simdjson, so that the shim can be linked statically.
#include <nlohmann/json.hpp>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/policy/base_views.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/wire/frames.hpp"
#include "core/wire/protocol.hpp"
#include "shim/init/init.hpp"

namespace ringfence {
namespace {

using Json = nlohmann::json;
using Strings = std::vector<std::string>;

constexpr int kBadConfig = 2;
constexpr int kCannotStart = 3;
constexpr int kWaitFailed = 4;
constexpr int kStatusFd = 3;
constexpr std::size_t kLargestConfig = 64U << 20U;

struct StandaloneConfig {
  Launch launch;
  bool allow_network = false;
  bool write_status = false;
};

void say(std::string_view message) {
  (void)write_all(STDERR_FILENO, "ringfence-shim: " + printable(message) + '\n');
}

template <class T>
Result<T> field(const Json& object, const char* name, std::optional<T> fallback) {
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) {
    if (fallback) return std::move(*fallback);
    return bad_input(quote(name) + " is missing");
  }
  try {
    return found->get<T>();
  } catch (const Json::exception&) {
    return bad_input(quote(name) + " has the wrong type");
  }
}

Result<Strings> read_environment(const Json& object) {
  const auto allowed = RF_TRY(field<Strings>(object, "allow_env", Strings()));
  std::map<std::string, std::string> variables;
  for (const Strings& pair :
       RF_TRY(field<std::vector<Strings>>(object, "env", std::vector<Strings>()))) {
    if (pair.size() != 2) return bad_input("each item of 'env' must be a [key, value] pair");
    if (std::ranges::find(allowed, pair[0]) != allowed.end()) variables[pair[0]] = pair[1];
  }
  Strings entries;
  for (const auto& [name, value] : variables) entries.push_back((name + '=').append(value));
  return entries;
}

Result<StandaloneConfig> read_config() {
  const Json object = Json::parse(RF_TRY(read_all(STDIN_FILENO, kLargestConfig)), nullptr, false);
  if (!object.is_object()) return bad_input("stdin must hold one JSON object");
  const auto found_here = real_path(".");
  const std::string here = found_here ? *found_here : "/";
  StandaloneConfig config;
  Launch& launch = config.launch;
  launch.job.argv = RF_TRY(field<Strings>(object, "args", Strings()));
  launch.job.argv.insert(launch.job.argv.begin(),
                         RF_TRY(field<std::string>(object, "program", {})));
  launch.environment = RF_TRY(read_environment(object));
  launch.job.cwd = join_path(here, RF_TRY(field<std::string>(object, "cwd", here)));
  for (const auto& [name, paths] :
       {std::pair{"allow_read", &launch.job.read}, {"allow_write", &launch.job.write}}) {
    for (const std::string& path : RF_TRY(field<Strings>(object, name, Strings()))) {
      if (path.empty()) return bad_input(quote(name) + " holds an empty path");
      paths->push_back(join_path(here, path));
    }
  }
  for (const Strings& texts :
       {launch.job.argv, launch.environment, launch.job.read, launch.job.write, {launch.job.cwd}}) {
    if (join(texts, "").find('\0') != std::string::npos) return bad_input("a text holds a NUL");
  }
  launch.job.all_sockets = true;
  launch.job.rescue = false;
  launch.routes.fill(Route::descriptor);
  config.allow_network = RF_TRY(field<bool>(object, "allow_network", false));
  config.write_status = RF_TRY(field<bool>(object, "write_status_fd", false));
  return config;
}

/// Sets up descriptors 0 to 4 as a launcher has them. Returns the status descriptor, if any.
Fallible<Fd> arrange_descriptors() {
  const bool has_status = fcntl(kStatusFd, F_GETFD) >= 0;
  Fd null = RF_TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  while (null.get() <= kSupervisorFd) {
    null.release();
    null = RF_TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  }
  Fd status(has_status ? fcntl(kStatusFd, F_DUPFD_CLOEXEC, 0) : -1);
  const Fd self = RF_TRY(open_pidfd(getpid()));
  RF_CHECK(checked(dup2(null.get(), STDIN_FILENO), Stage::streams, "close stdin"));
  RF_CHECK(checked(dup3(null.get(), kChannelFd, O_CLOEXEC), Stage::streams, "copy a descriptor"));
  RF_CHECK(
      checked(dup3(self.get(), kSupervisorFd, O_CLOEXEC), Stage::streams, "copy a descriptor"));
  return status;
}

Fallible<NewSandbox> start_job(const StandaloneConfig& config) {
  const auto host = RF_TRY(Host::enter(Jail::namespaces, standalone_view()));
  RF_CHECK(host->configure({.jail = Jail::namespaces, .reuses_sandboxes = false}));
  NewSandbox sandbox =
      RF_TRY(start_sandbox(*host, 1, {.host_network = config.allow_network, .loopback = false}));
  const Fd request = RF_TRY(memory_file(encode_request(config.launch)));
  // If init has failed already, its frame says why.
  (void)send_packet(sandbox.channel.get(), encode_request(Indirect{}),
                    std::array{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, request.get()});
  return sandbox;
}

Fallible<Report> await_report(int channel) {
  std::vector<char> buffer(kMaxPacket);
  FrameStream stream;
  std::vector<Frame> frames;
  while (frames.empty() || frames.back().kind == FrameKind::ready ||
         frames.back().kind == FrameKind::stopped) {
    const Packet packet = RF_TRY(receive_packet(channel, buffer));
    if (packet.bytes.empty())
      return Fault{Stage::report, EPIPE, "the sandbox ended without a report"};
    RF_CHECK(stream.feed(packet.bytes, frames));
  }
  return std::move(frames.back().report);
}

int conclude(const Fd& status, bool signaled, int value, const Strings& refusals) {
  JsonWriter json;
  json.open('{').key("status").open('{');
  json.field("kind", std::string_view(signaled ? "Signaled" : "Exited")).field("value", value);
  json.close('}').field("refusals", refusals).close('}');
  if (const auto written = status ? write_all(status.get(), json.take()) : Ok{}; !written)
    say("cannot write the status to descriptor 3: " + errno_text(written.error().code));
  return signaled ? 128 + value : value;
}

int fail(const Error& error, int exit_code) {
  say(error.message);
  return exit_code;
}

}  // namespace

int run_standalone() {
  setsid();  // Fails only if this process leads its group already, which serves as well.
  const auto config = read_config();
  if (!config) return fail(within("bad config", config.error()), kBadConfig);
  if (access((config->launch.job.cwd + "/.").c_str(), X_OK) != 0) {
    return fail(os_error(Stage::cwd, "start in", config->launch.job.cwd), kCannotStart);
  }
  sigset_t only_broken_pipes;
  sigemptyset(&only_broken_pipes);
  sigaddset(&only_broken_pipes, SIGPIPE);
  shed_inherited_state(config->write_status ? kStatusFd + 1 : kStatusFd);
  const auto status = arrange_descriptors();
  if (!status) return fail(status.error(), kCannotStart);

  auto sandbox = start_job(*config);
  if (!sandbox) return conclude(*status, false, fail(sandbox.error(), kCannotStart), {});
  // Any signal that ends the shim ends the job, since init watches the shim's pidfd.
  pthread_sigmask(SIG_SETMASK, &only_broken_pipes, nullptr);
  const auto report = await_report(sandbox->channel.get());
  sandbox->channel.reset();
  waitpid(sandbox->pid, nullptr, 0);
  if (!report) return fail(report.error(), kWaitFailed);

  const Record& end = report->measured;
  for (const std::string& refusal : end.refusals) say(refusal);
  if (report->fault) say(report->fault->message);
  return conclude(*status, end.signal.has_value(),
                  end.signal.value_or(end.exit_code.value_or(kCannotStart)), end.refusals);
}

}  // namespace ringfence
