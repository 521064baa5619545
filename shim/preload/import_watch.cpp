#include "shim/preload/import_watch.hpp"

#include <sys/syscall.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/explain/watch_filter.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

/// What library/template.py puts in the place of a job's own directory.
constexpr std::string_view kNoDirectory = "/dev/null/";
constexpr const char* kReadsStdin = "the import reads stdin; read it in a function instead";
constexpr auto kTimerCalls = std::to_array<long>({
#ifdef SYS_alarm
    SYS_alarm,
#endif
    SYS_setitimer, SYS_timer_create});

FilterProgram import_filter() {
  std::vector<long> watched(kTimerCalls.begin(), kTimerCalls.end());
  watched.push_back(SYS_getcwd);
  for (const PathCall& call : path_calls()) watched.push_back(call.number);
  FilterProgram on_stdin;
  add_for_call(
      on_stdin, SYS_read,
      {load_argument(0), skip_step(STDIN_FILENO, 0, 1), return_step(SECCOMP_RET_USER_NOTIF)});
  return watching_filter(std::move(on_stdin), watched);
}

/// The process that imports, as /proc shows it.
struct ImportingProcess {
  std::string text_of(const char* file) const {
    auto text = read_file(proc, join_path(id, file));
    return text ? std::move(*text) : std::string();
  }

  /// The values of the lines of a file that start with this label.
  std::vector<std::string> values(const char* file, std::string_view label) const {
    const std::string text = text_of(file);
    std::vector<std::string> found;
    for (const std::string_view line : split(text, '\n')) {
      if (line.starts_with(label)) found.emplace_back(trim(line.substr(label.size())));
    }
    return found;
  }

  std::uint64_t own_memory() const {
    const auto sizes = values("status", "RssAnon:");
    return sizes.empty() ? 0
                         : 1024 * to_number<std::uint64_t>(split(sizes[0], ' ').at(0)).value_or(0);
  }

  std::vector<std::string> open_files() const {
    std::vector<std::string> files;
    const auto entries = list_directory(proc, id + "/fd");
    for (const auto& [name, type] : entries ? *entries : std::vector<DirectoryEntry>()) {
      if (auto file = read_link(proc, id + "/fd/" + name)) files.push_back(std::move(*file));
    }
    return files;
  }

  /// What each job gets afresh, so that the import's change to it would be lost.
  std::string settings() const {
    const auto directory = read_link(proc, id + "/cwd");
    return text_of("limits") + join(values("status", "Umask:"), "") +
           join(values("status", "Cpus_allowed:"), "") +
           join(values("status", "Seccomp_filters:"), "") +
           std::to_string(getpriority(PRIO_PROCESS, to_number<id_t>(id).value_or(0))) +
           (directory ? *directory : "");
  }

  std::vector<std::string> mapped_files() const {
    const std::string maps = text_of("maps");
    std::vector<std::string> files;
    for (const std::string_view line : split(maps, '\n')) {
      if (const std::size_t at = line.find('/'); at != std::string_view::npos)
        files.emplace_back(line.substr(at));
    }
    return files;
  }

  bool shares_memory() const {
    return std::ranges::any_of(values("smaps", "VmFlags:"),
                               [](const std::string& flags) { return is_among("sh", flags); });
  }

  int proc = -1;
  std::string id;
};

class ImportWatch {
 public:
  ImportWatch(const JobContext& job, const SpawnPlan& plan, const NewTemplate& fresh)
      : job_(job), plan_(plan), fresh_(fresh), process_{job.proc} {
    result_.variables = fresh.variables;
  }

  Fallible<ImportResult> run(StartWait& wait) {
    if (const auto asked = ask(); !asked) finish(ImportResult::End::died, asked.error().message);
    for (Instant checked = clock_now(); !has_ended_;) {
      std::array fds{pollfd{trap_.descriptor(), POLLIN, 0},
                     pollfd{fresh_.link.descriptor(), POLLIN, 0}, pollfd{output_.get(), POLLIN, 0},
                     pollfd{fresh_.keeper.descriptor(), POLLIN, 0}};
      if (const auto waited = wait.await(fds, 10ms); !waited) return waited.error();
      serve(fds);
      if (const Instant now = clock_now(); now - checked >= 10ms) {
        // A longer gap means that the job was suspended.
        taken_ += std::min<Duration>(now - std::exchange(checked, now), 1s);
        check_bounds();
      }
    }
    result_.files.finish(job_.view);
    return std::move(result_);
  }

 private:
  Fallible<> ask() {
    // Any way of reading this stdin that the filter does not catch fails.
    const Fd input = RF_TRY(open_at(AT_FDCWD, "/dev/null", O_WRONLY));
    Pipe output = RF_TRY(make_pipe());
    output_ = std::move(output.read);
    SpawnPlan plan{.start = plan_.start,
                   .streams = {input.get(), output.write.get(), output.write.get()}};
    plan.cgroups = plan_.cgroups;
    plan.cpus = plan_.cpus;
    plan.ruleset = plan_.ruleset;
    return fresh_.link.request(plan, import_filter(), fresh_.words);
  }

  void finish(ImportResult::End end, std::string why) {
    if (std::exchange(has_ended_, true)) return;
    result_.end = end;
    result_.why = std::move(why);
  }
  void refuse(std::string why) { finish(ImportResult::End::unfit, std::move(why)); }

  void serve(const std::array<pollfd, 4>& fds) {
    const auto& [call, news, output, keeper] = fds;
    if ((call.revents & POLLIN) != 0) {
      if (const auto notice = trap_.receive()) examine(*notice);
    } else if (call.revents != 0) {
      trap_.close();
    }
    if ((output.revents & POLLIN) != 0) {
      refuse("the import prints " + quote(trim(first_output())) + ", which its jobs would lack");
    } else if (output.revents != 0) {
      output_.reset();
    }
    if (auto each = news.revents != 0 ? fresh_.link.receive() : std::nullopt) {
      hear(std::move(*each));
      check_variables();
      if (!has_ended_) (void)fresh_.link.release();
    } else if (keeper.revents != 0) {
      const bool is_ready = fresh_.keeper.has_stopped() && is_checked_;
      finish(is_ready ? ImportResult::End::ready : ImportResult::End::died, result_.why);
    }
  }

  /// The import must not go on without a variable that a cold start would have.
  void check_variables() {
    if (result_.variables.among(plan_.env).size() != variables_given_)
      finish(ImportResult::End::needs_variables, {});
  }

  std::string first_output() const {
    std::string text(200, '\0');
    text.resize(static_cast<std::size_t>(
        std::max<ssize_t>(read(output_.get(), text.data(), text.size()), 0)));
    return text;
  }

  void hear(TemplateNews news) {
    switch (news.what) {
      case kSaysImporting:
        process_.id = std::to_string(to_number<pid_t>(news.text).value_or(0));
        return trap_.take_listener(std::move(news.passed));
      case kSaysVariable:
        return result_.variables.add(news.text);
      case kSaysAllVariables:
        return result_.variables.add_all();
      case kSaysSearchedFor:
        result_.searched.add_module(news.text);
        return check_is_named(news.text);
      case kSaysMissing:
        return result_.searched.add_entry(news.text);
      case kSaysNeedsDirectory:
        return finish(ImportResult::End::needs_directory, {});
      case kSaysImportFailed:
        return finish(ImportResult::End::failed, printable(news.text));
      case kSaysCannotFork:
        return refuse(printable(news.text));
      case kSaysReady:
        // It says this before the import, and after it.
        settings_.empty() ? note_start() : check_result();
    }
  }

  /// The job's own directory may hold the very code that its limits are meant for.
  void check_is_named(const std::string& module) {
    const auto names_it = [&](std::string_view name) {
      return name.substr(0, name.find('.')) == module;
    };
    if (fresh_.directory.empty() || std::ranges::any_of(job_.launch.job.preload, names_it)) return;
    SearchedNames one;
    one.add_module(module);
    if (const auto found = one.found_in(job_.view, fresh_.directory); !found.empty()) {
      refuse("the import would load " + quote(found[0]) +
             " from the job's directory; name that module in preload too, if you trust it");
    }
  }

  void note_start() {
    settings_ = process_.settings();
    open_files_ = process_.open_files();
    // The loader has opened the interpreter and its libraries already.
    result_.files.note_read(job_.view, *job_.view.program, AccessKind::execute, true);
    for (const std::string& path : process_.mapped_files())
      result_.files.note_read(job_.view, path, AccessKind::execute, true);
  }

  /// A call that ends the import is never answered, and so never runs.
  void examine(const seccomp_notif& notice) {
    const CallingThread caller{job_.proc, static_cast<pid_t>(notice.pid)};
    const int call = notice.data.nr;
    if (call == SYS_getcwd) result_.start = plan_.start;
    if (call == SYS_read) refuse(kReadsStdin);
    if (std::ranges::count(kTimerCalls, call) > 0) refuse("the import sets a timer");
    for (const PathAccess& access : caller.accesses_in(notice.data)) {
      if (access.is_relative() && access.directory == real_start_) result_.start = plan_.start;
      examine(access, tidy_path(join_path(access.directory, access.path)));
    }
    if (!has_ended_) trap_.answer(notice, 0);
  }

  void examine(const PathAccess& access, const std::string& path) {
    if (is_among(path, "/dev/stdin /dev/fd/0 /proc/self/fd/0")) return refuse(kReadsStdin);
    // Another program may read any variable.
    if (access.kind == AccessKind::execute || path == "/proc/self/environ") {
      result_.variables.add_all();
      check_variables();
    }
    if (path.starts_with(kNoDirectory))
      return result_.searched.add_entry(std::string(split(path, '/').at(2)));
    // Jobs' outputs often lie in their own directory, so the search for modules is left to
    // `searched`. Any later listing is the import's own.
    if (path == fresh_.directory && access.kind == AccessKind::read &&
        !std::exchange(has_searched_, true))
      return;
    if (access.kind < AccessKind::set_metadata || access.only_asks) {
      result_.files.note_read(job_.view, path, access.kind, access.follows);
    } else if (!result_.files.note_write(job_, path, access)) {
      refuse("the import changes " + quote(path) + ", which only one job would see");
    }
  }

  void check_bounds() {
    const bool is_slow = taken_ > bounds_.time;
    if (has_ended_ ||
        (!is_slow && (process_.id.empty() || process_.own_memory() <= bounds_.memory)))
      return;
    result_.outgrew = bounds_;
    refuse("the import takes over " +
           (is_slow ? std::to_string(bounds_.time / 1s) + " s"
                    : std::to_string(bounds_.memory >> 20U) + " MiB; raise memory to allow more"));
  }

  /// A thread that has been joined is still listed for a moment.
  bool has_other_threads() const {
    for (Duration pause = 1ms; pause < 100ms; pause *= 2) {
      if (process_.values("status", "Threads:") == std::vector<std::string>{"1"}) return false;
      wait_for({}, pause);
    }
    return true;
  }

  void check_result() {
    is_checked_ = true;
    check_bounds();
    if (has_other_threads()) return refuse("the import leaves a thread running");
    if (ProcessTree(job_.proc).count_others() > 1)
      return refuse("the import leaves a process running");
    if (process_.shares_memory()) return refuse("the import maps memory that its jobs would share");
    for (const std::string& path : process_.mapped_files()) {
      if (job_.is_scratch(path))
        return refuse("the import maps " + quote(path) +
                      ", which a job could change; grant it instead");
    }
    if (process_.settings() != settings_)
      return refuse("the import changes its directory, umask, limits, priority or CPUs");
    if (const auto files = process_.open_files(); files != open_files_) {
      const auto other = std::ranges::mismatch(files, open_files_).in1;
      refuse(other == files.end() ? "the import closes a stream"
                                  : "the import leaves " + quote(*other) + " open");
    }
  }

  const JobContext& job_;
  const SpawnPlan& plan_;
  const NewTemplate& fresh_;
  const ImportBounds bounds_ = ImportBounds::of(job_.launch.job);
  const std::size_t variables_given_ = fresh_.variables.among(plan_.env).size();
  const std::string real_start_ = job_.find(plan_.start).value_or(ResolvedPath()).path;
  ImportingProcess process_;
  CallTrap trap_;
  Fd output_;
  std::string settings_;
  std::vector<std::string> open_files_;
  ImportResult result_;
  Duration taken_{};
  bool has_searched_ = false;
  bool is_checked_ = false;
  bool has_ended_ = false;
};

}  // namespace

ImportBounds ImportBounds::of(const Job& job) {
  constexpr std::uint64_t kLeastMemory = 1U << 30U;
  return {std::clamp<Duration>(job.timeout.value_or(60s), 10s, 60s),
          std::max(kLeastMemory, job.memory.value_or(0))};
}

Fallible<ImportResult> watch_import(const JobContext& job, const SpawnPlan& plan, StartWait& wait,
                                    const NewTemplate& fresh) {
  return ImportWatch(job, plan, fresh).run(wait);
}

}  // namespace ringfence
