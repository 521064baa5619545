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

constexpr std::uint64_t kLeastTemplateMemory = 1U << 30U;
constexpr auto kTimerCalls = std::to_array<long>({
#ifdef SYS_alarm
    SYS_alarm,
#endif
    SYS_setitimer, SYS_timer_create});

FilterProgram import_filter() {
  std::vector<long> watched(kTimerCalls.begin(), kTimerCalls.end());
  watched.push_back(SYS_getcwd);
  for (const PathCall& call : path_calls()) watched.push_back(call.number);
  return watching_filter({}, watched);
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

  bool shares_memory() const {
    return std::ranges::any_of(values("smaps", "VmFlags:"),
                               [](const std::string& flags) { return is_among("sh", flags); });
  }

  int proc = -1;
  std::string id;
};

class ImportWatch {
 public:
  ImportWatch(const JobContext& job, const KeeperLink& keeper, const TemplateLink& link,
              const SpawnPlan& plan, const std::string& directory)
      : job_(job),
        keeper_(keeper),
        link_(link),
        plan_(plan),
        directory_(directory),
        process_{job.proc} {}

  Fallible<ImportResult> run(StartWait& wait, std::span<const std::string> words) {
    if (const auto asked = ask(words); !asked)
      finish(ImportResult::End::died, asked.error().message);
    const Duration allowed = std::clamp<Duration>(job_.launch.job.timeout.value_or(60s), 10s, 60s);
    const Instant deadline = clock_now() + allowed;
    for (Instant next_check{}; !has_ended_;) {
      std::array fds{pollfd{trap_.descriptor(), POLLIN, 0}, pollfd{link_.descriptor(), POLLIN, 0},
                     pollfd{output_.get(), POLLIN, 0}, pollfd{keeper_.descriptor(), POLLIN, 0}};
      if (const auto waited = wait.await(fds, 10ms); !waited) return waited.error();
      serve(fds);
      if (clock_now() < next_check) continue;
      next_check = clock_now() + 10ms;
      check_size();
      if (clock_now() > deadline)
        refuse("the import takes over " + std::to_string(allowed / 1s) + " s");
    }
    result_.files.drop_redundant();
    return std::move(result_);
  }

 private:
  Fallible<> ask(std::span<const std::string> words) {
    // A read of this stdin fails, so an import cannot take an empty input for the job's.
    const Fd input = RF_TRY(open_at(AT_FDCWD, "/dev/null", O_WRONLY));
    Pipe output = RF_TRY(make_pipe());
    output_ = std::move(output.read);
    SpawnPlan plan{.start = plan_.start,
                   .streams = {input.get(), output.write.get(), output.write.get()}};
    plan.cgroups = plan_.cgroups;
    plan.cpus = plan_.cpus;
    plan.ruleset = plan_.ruleset;
    return link_.request(plan, import_filter(), words);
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
    if (auto each = news.revents != 0 ? link_.receive() : std::nullopt)
      return hear(std::move(*each));
    if (keeper.revents == 0) return;
    if (!keeper_.has_stopped()) return finish(ImportResult::End::died, result_.why);
    if (is_checked_) finish(ImportResult::End::ready, {});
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
        return result_.modules.add(news.text);
      case kSaysNeedsDirectory:
        return finish(ImportResult::End::needs_directory, {});
      case kSaysImportFailed:
        return finish(ImportResult::End::failed, printable(news.text));
      case kSaysCannotFork:
        return refuse(printable(news.text));
      case kSaysReady:
        // It says this before the import, and after it.
        settings_.empty() ? note_start() : check_result();
        if (!has_ended_) (void)link_.release();
    }
  }

  void note_start() {
    settings_ = process_.settings();
    open_files_ = process_.open_files();
    // The loader has opened the interpreter and its libraries already.
    result_.files.note(job_, *job_.view.program, AccessKind::execute, true);
    const std::string maps = process_.text_of("maps");
    for (const std::string_view line : split(maps, '\n')) {
      if (const std::size_t at = line.find('/'); at != std::string_view::npos)
        result_.files.note(job_, std::string(line.substr(at)), AccessKind::execute, true);
    }
  }

  void examine(const seccomp_notif& notice) {
    const CallingThread caller{job_.proc, static_cast<pid_t>(notice.pid)};
    if (notice.data.nr == SYS_getcwd) result_.start = plan_.start;
    if (std::ranges::count(kTimerCalls, notice.data.nr) > 0) refuse("the import sets a timer");
    for (const PathAccess& access : caller.accesses_in(notice.data)) {
      // Another program may read any variable.
      if (access.kind == AccessKind::execute) result_.variables.add_all();
      if (access.is_relative() && access.directory == real_start_) result_.start = plan_.start;
      const std::string path = tidy_path(join_path(access.directory, access.path));
      // Jobs' outputs often lie in their own directory, so only its modules count.
      if (path != directory_) result_.files.note(job_, path, access.kind, access.follows);
    }
    trap_.answer(notice, 0);
  }

  void check_size() {
    const std::uint64_t most = std::max(kLeastTemplateMemory, job_.launch.job.memory.value_or(0));
    if (!process_.id.empty() && process_.own_memory() > most)
      refuse("the import takes over " + std::to_string(most >> 20U) +
             " MiB; raise memory to allow more");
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
    check_size();
    if (has_other_threads()) return refuse("the import leaves a thread running");
    if (ProcessTree(job_.proc).count_others() > 1)
      return refuse("the import leaves a process running");
    if (process_.shares_memory()) return refuse("the import maps memory that its jobs would share");
    if (process_.settings() != settings_)
      return refuse("the import changes its directory, umask, limits, priority or CPUs");
    if (const auto files = process_.open_files(); files != open_files_) {
      const auto other = std::ranges::mismatch(files, open_files_).in1;
      refuse(other == files.end() ? "the import closes a stream"
                                  : "the import leaves " + quote(*other) + " open");
    }
  }

  const JobContext& job_;
  const KeeperLink& keeper_;
  const TemplateLink& link_;
  const SpawnPlan& plan_;
  const std::string& directory_;
  const std::string real_start_ = job_.find(plan_.start).value_or(ResolvedPath()).path;
  ImportingProcess process_;
  CallTrap trap_;
  Fd output_;
  std::string settings_;
  std::vector<std::string> open_files_;
  ImportResult result_;
  bool is_checked_ = false;
  bool has_ended_ = false;
};

}  // namespace

Fallible<ImportResult> watch_import(const JobContext& job, const KeeperLink& keeper,
                                    const TemplateLink& link, StartWait& wait,
                                    const SpawnPlan& plan, const std::string& directory,
                                    std::span<const std::string> words) {
  return ImportWatch(job, keeper, link, plan, directory).run(wait, words);
}

}  // namespace ringfence
