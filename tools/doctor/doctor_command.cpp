// tools/doctor is `ringfence doctor`, which shows what works on this host. It runs a small real
// job, a probe, through each backend, jail and limit, and checks that job's record. For a probe
// that fails, it prints the cause and the cure. Start reading at `Examination::run`.
#include <fmt/format.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/try.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

/// A description of what worked, or the error that says why it did not.
using Diagnosis = Result<std::string>;

struct Check {
  std::string_view name;
  Diagnosis diagnosis;
};

Error unexpected(const Record& record) {
  if (record.error) return *record.error;
  return Fault{
      Stage::doctor, 0,
      "its probe " + describe_end(record) + ": " + std::string(trim(record.err.kept.value_or("")))};
}

bool is_sampled(const Record& record) {
  return std::ranges::count(record.unenforced, "exact_limits") > 0;
}

/// Runs `line` as a real job. Probes use only the shell's built-in commands.
Result<Record> probe(const SandboxSettings& sandbox, Job job, std::string line,
                     std::string* last_notice = nullptr) {
  job.shell = std::move(line);
  job.timeout = 60s;
  Supervisor supervisor = RF_TRY(sandbox.start());
  RF_CHECK(supervisor.submit(std::move(job)));
  while (auto event = supervisor.wait()) {
    if (auto* record = std::get_if<Record>(&*event)) return std::move(*record);
    const auto* notice = std::get_if<Notice>(&*event);
    if (notice != nullptr && last_notice != nullptr) *last_notice = notice->message;
  }
  return Fault{Stage::doctor, 0, "its probe gave no record"};
}

class Examination {
 public:
  explicit Examination(const SandboxSettings& sandbox) : sandbox_(sandbox) {}

  std::vector<Check> run() {
    std::vector<Check> checks{{"shim", backend(Backend::automatic, "it starts and runs a job")},
                              {"io_uring", backend(Backend::io_uring, "it runs a job")},
                              {"epoll", backend(Backend::epoll, "it runs a job")},
                              {"namespace", jail(Jail::namespaces)},
                              {"landlock", jail(Jail::landlock)}};
    checks.push_back({"seccomp", seccomp()});
    checks.push_back({"cgroups", cgroups()});
    // Otherwise each of the limits would repeat that check's cure.
    if (!way_of_limits) return checks;
    Job hungry;
    hungry.memory = 16U << 20U;
    hungry.address_space = 1U << 30U;  // Protects the host if the memory limit does not work.
    checks.push_back({"memory", limit(hungry, Limit::memory, "x=x; while :; do x=$x$x; done")});
    Job prolific;
    prolific.pids = 3;
    prolific.kill_leftovers = true;
    checks.push_back(
        {"pids", limit(prolific, Limit::pids, "for _ in 1 2 3 4; do while :; do :; done & done")});
    Job busy;
    busy.cpu_time = 20ms;
    checks.push_back({"cpu_time", limit(busy, Limit::cpu_time, "(while :; do :; done); :")});
    return checks;
  }

  /// The jail that `--jail auto` would choose.
  std::optional<Jail> best;
  /// "cgroup", "systemd" or "sampling".
  std::optional<std::string_view> way_of_limits;

 private:
  Result<Record> probe_in(Jail jail, const Job& job, std::string line,
                          Backend backend = Backend::automatic) const {
    SandboxSettings settings = sandbox_;
    settings.options.jail = jail;
    settings.options.backend = backend;
    return probe(settings, job, std::move(line));
  }

  Diagnosis backend(Backend kind, std::string detail) const {
    const Record record = RF_TRY(probe_in(Jail::none, {}, "echo out; exit 42", kind));
    if (record.exit_code != 42 || record.out.kept != "out\n") return unexpected(record);
    return detail;
  }

  Diagnosis jail(Jail kind) {
    // The probe must be able to write its scratch space, and unable to list the host's /var/lib.
    const Record record = RF_TRY(probe_in(kind, {}, R"(
      echo x > "$TMPDIR/probe" || exit 1
      set -- /var/lib/*
      [ "$1" = '/var/lib/*' ] || { echo 'it can see /var/lib' >&2; exit 2; }
      while read -r name value; do
        [ "$name" != CapEff: ] || [ $((0x$value)) = 0 ] || { echo 'it has capabilities' >&2; exit 3; }
      done < /proc/self/status)"));
    if (!record.succeeded()) return unexpected(record);
    if (!best) best = kind;
    if (record.unenforced.empty()) return std::string("every protection is in force");
    return "it lacks these protections: " + join(record.unenforced, ", ");
  }

  Diagnosis seccomp() const {
    if (!best) return Fault{Stage::doctor, 0, "it is applied only within a jail, and none works"};
    const Record record = RF_TRY(probe_in(*best, {}, ":"));
    if (std::ranges::count(record.enforced, "seccomp") > 0) return std::string("it filters jobs");
    return Fault{Stage::doctor, 0,
                 "the filter cannot be installed; use a kernel with "
                 "CONFIG_SECCOMP_FILTER, and a container profile that allows seccomp"};
  }

  Diagnosis cgroups() {
    SandboxSettings settings = sandbox_;
    settings.options.jail = best.value_or(Jail::none);
    std::string notice;
    const Job limited{.cpu_time = 1h, .memory = 1U << 30U, .pids = 100};
    for (const bool asks_systemd : {false, true}) {
      settings.options.systemd_scope = asks_systemd;
      const Record record = RF_TRY(probe(settings, limited, ":", &notice));
      if (!record.succeeded()) return unexpected(record);
      if (is_sampled(record)) continue;
      way_of_limits = asks_systemd ? "systemd" : "cgroup";
      return std::string(asks_systemd ? "systemd provides them, in a scope"
                                      : "you may create them");
    }
    way_of_limits = "sampling";
    return Fault{Stage::doctor, 0, notice.substr(notice.find(": ") + 2)};
  }

  Diagnosis limit(const Job& job, Limit expected, std::string line) const {
    const Record record = RF_TRY(probe_in(best.value_or(Jail::none), job, std::move(line)));
    if (record.limit != expected) return unexpected(record);
    return std::string(is_sampled(record) ? "sampling" : "a cgroup") +
           " stopped a job that exceeded the limit";
  }

  const SandboxSettings& sandbox_;
};

std::string as_json(const std::vector<Check>& checks, const Examination& found) {
  const std::optional<Jail> best = found.best;
  JsonWriter json;
  json.open('{').field("version", version()).field("ok", best.has_value());
  json.field("jail", best ? std::optional(to_string(*best)) : std::nullopt);
  json.field("limits", found.way_of_limits).key("checks").open('[');
  for (const auto& [name, diagnosis] : checks) {
    json.open('{').field("name", name).field("ok", static_cast<bool>(diagnosis));
    const std::string& text = diagnosis ? *diagnosis : diagnosis.error().message;
    // Every message gives the cause, then the cure after a semicolon.
    const std::size_t cure = diagnosis ? std::string::npos : text.find("; ");
    json.field("detail", text.substr(0, cure));
    json.field("cure",
               cure == std::string::npos ? std::nullopt : std::optional(text.substr(cure + 2)));
    json.close('}');
  }
  return json.close(']').close('}').take() + '\n';
}

std::string as_text(const std::vector<Check>& checks, const Examination& found) {
  const Colours colours(STDOUT_FILENO);
  std::string text;
  for (const auto& [name, diagnosis] : checks) {
    text += fmt::format("{:<10} {}  {}\n", name,
                        diagnosis ? colours.good("works") : colours.bad("FAILS"),
                        printable(diagnosis ? *diagnosis : diagnosis.error().message));
  }
  text += found.best ? fmt::format("\nJobs will run in the {} jail.\n", to_string(*found.best))
                     : "\nNo jail works here, so only --jail none will run jobs.\n";
  if (!found.way_of_limits) return text + "A job with memory, pids or cpu_time cannot start.\n";
  if (found.way_of_limits == "sampling")
    return text + "Limits will be sampled, so a job can briefly exceed one.\n";
  return text + fmt::format("Limits will be exact, through {}.\n",
                            found.way_of_limits == "systemd" ? "a scope from systemd" : "cgroups");
}

class DoctorCommand final : public Command {
 public:
  Usage usage() override {
    FlagGroup flags = sandbox_.supervisor_flags();
    std::erase_if(flags.flags,
                  [](const Flag& flag) { return flag.name != "cgroup" && flag.name != "shim"; });
    flags.title = "Options";
    flags.flags.push_back(switch_flag("json", 0, "print one JSON object", json_));
    return {
        {"ringfence doctor [options]"},
        "Runs a real job through each mechanism, and prints what works on this host, what does\n"
        "not, and how to fix it. Exits 0 if jobs can be sandboxed, and 1 if not.",
        {std::move(flags)},
        "ringfence doctor\n"
        "ringfence doctor --json"};
  }

  Result<Ending> run(const Arguments& arguments) override {
    if (!arguments.operands.empty()) return bad_input("doctor takes only options");
    Examination examination(sandbox_);
    const auto checks = examination.run();
    RF_CHECK(print(json_ ? as_json(checks, examination) : as_text(checks, examination)));
    return Ending{examination.best ? 0 : 1};
  }

 private:
  SandboxSettings sandbox_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_doctor() { return std::make_unique<DoctorCommand>(); }

}  // namespace ringfence
