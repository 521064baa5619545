#include "shim/preload/preloader.hpp"

#include <sys/wait.h>

#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"
#include "core/os/process_usage.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr Duration kLongestFork = std::chrono::seconds(5);
/// After this many templates that each served one job, the user is told.
constexpr unsigned kMostWastedTemplates = 3;

ForkAttempt cold(const std::string& why) { return {std::nullopt, why}; }

bool has_living_child(idtype_t kind, pid_t pid) {
  siginfo_t end{};
  return waitid(kind, static_cast<id_t>(pid), &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         end.si_pid == 0;
}

/// What a template has, or its import may have learnt, besides files and variables.
std::string surroundings_of(const JobToFork& job) {
  std::string text = job.context.launch.job.hostname + ' ' + std::to_string(job.plan.cpus.size());
  // Init makes new ones after a job that has used them.
  for (const char* name : {"self/ns/net", "self/ns/ipc"}) {
    if (const auto link = read_link(job.context.proc, name)) text += *link;
  }
  return text;
}

}  // namespace

std::string obstacle_to_fork(const Host& host, const Launch& launch) {
  const Job& job = launch.job;
  if (!host.has_namespaces() || !host.seccomp)
    return "preloading needs the namespace jail and seccomp";
  const std::array<std::pair<bool, const char*>, 6> kObstacles{{
      {job.explain, "'explain'"},
      {job.tty, "'tty'"},
      {!job.user.empty(), "'user'"},
      {!job.allow.empty(), "'allow'"},
      {!launch.descriptors.empty(), "descriptors beyond its three streams"},
      {variable_of(launch, "LD_PRELOAD") || variable_of(launch, "LD_ORIGIN_PATH"),
       "LD_PRELOAD or LD_ORIGIN_PATH"},
  }};
  for (const auto& [applies, what] : kObstacles) {
    if (applies) return std::string("a preloaded job cannot have ") + what;
  }
  return {};
}

Preloader::Recipe Preloader::recipe_for(const JobToFork& job, const PythonCommand& command,
                                        const Template& like) {
  const SpawnPlan& plan = job.plan;
  return {{*job.context.view.program, command.template_argv(),
           like.import.variables.among(plan.env), plan.limits, plan.umask, plan.aslr},
          command.words_for_import(like.has_directory, job.context.launch.job.preload),
          surroundings_of(job)};
}

/// What keeps this job from sharing the template.
std::optional<std::string> Preloader::difference(const JobToFork& job,
                                                 const PythonCommand& command) {
  const View& view = job.context.view;
  const Recipe wanted = recipe_for(job, command, *template_);
  if (wanted.plan.env != template_->recipe.plan.env)
    return "a variable that the import reads differs";
  if (wanted.surroundings != template_->recipe.surroundings)
    return "the last job used the loopback or IPC, or had another hostname or cpus";
  if (wanted != template_->recipe) return "its interpreter's options, limits or directory differ";
  const ImportBounds bounds = ImportBounds::of(job.context.launch.job);
  if (const auto& old = template_->import.outgrew;
      old && (bounds.time > old->time || bounds.memory > old->memory))
    return "it may take longer, or use more memory";
  if (template_->import.start && template_->import.start != job.plan.start)
    return "the import depends on its working directory";
  if (const auto path = template_->import.files.first_change(view))
    return quote(*path) + " differs";
  if (template_->has_directory &&
      template_->import.searched.found_in(view, command.directory) != template_->own_modules)
    return "the modules in " + quote(command.directory) + " differ";
  return std::nullopt;
}

/// A file in the job's own directory that a cold start would have used, and the import did not.
std::optional<std::string> Preloader::shadowing_file(const JobToFork& job,
                                                     const PythonCommand& command) {
  if (template_->has_directory) return std::nullopt;
  ImportResult& import = template_->import;
  for (std::string& path : import.searched.found_in(job.context.view, command.directory)) {
    if (!import.files.has_read(path)) return std::move(path);
  }
  return std::nullopt;
}

Fallible<> Preloader::end_template(const JobToFork& job) {
  if (!std::exchange(template_->link, std::nullopt)) return Ok{};
  keeper_.end();
  ProcessTree(job.context.proc).clear();
  return job.renew_cgroups();
}

/// The import starts with few variables and without the job's directory, and is repeated until it
/// has had all that it asks for.
Fallible<> Preloader::build(const JobToFork& job, const PythonCommand& command) {
  using enum ImportResult::End;
  Template& made = template_.emplace(Template{});
  while (true) {
    made.recipe = recipe_for(job, command, made);
    auto link = keeper_.start(made.recipe.plan, job.context.proc);
    if (!link) {
      made.import = {died, link.error().message};
      return Ok{};
    }
    auto import =
        watch_import(job.context, job.plan, job.wait,
                     {keeper_, made.link.emplace(std::move(*link)), made.recipe.words,
                      made.import.variables, made.has_directory ? command.directory : ""});
    made.import = import ? std::move(*import) : ImportResult();
    if (made.import.end != ready) RF_CHECK(end_template(job));
    if (const auto path = made.import.files.remove_scratch_files(); path && made.link) {
      made.import.end = unfit;
      made.import.why = "the import leaves " + quote(*path) +
                        ", which its jobs would lack; point it to a write grant";
      RF_CHECK(end_template(job));
    }
    RF_CHECK(import);
    if (made.import.end == needs_directory && !std::exchange(made.has_directory, true)) continue;
    if (made.import.end != needs_variables) break;
  }
  made.own_modules = made.import.searched.found_in(job.context.view, command.directory);
  return job.renew_cgroups();
}

/// Empty if the template has failed. None of the job's code has run then.
Fallible<std::optional<Spawned>> Preloader::fork(const JobToFork& job,
                                                 const PythonCommand& command) {
  const TemplateLink& link = *template_->link;
  const std::optional<Spawned> none;
  if (!link.request(job.plan, job.plan.cpu_lock, command.words_for_job()) || !keeper_.resume())
    return none;
  const Instant deadline = job.wait.now() + kLongestFork;
  pid_t pid = 0;
  // Once the template has stopped, the process between it and the job is gone.
  for (bool has_stopped = false; pid <= 0 || !has_stopped;) {
    std::array fds{pollfd{link.descriptor(), POLLIN, 0}, pollfd{keeper_.descriptor(), POLLIN, 0}};
    RF_CHECK(job.wait.await(fds, std::chrono::milliseconds(10)));
    if (const auto news = fds[0].revents != 0 ? link.receive() : std::nullopt)
      pid = news->what == kSaysReady ? to_number<pid_t>(news->text).value_or(0) : 0;
    if (fds[1].revents != 0 && !(has_stopped = keeper_.has_stopped())) return none;
    if (has_stopped && pid <= 0 && !has_living_child(P_ALL, 0)) return none;
    if (job.wait.now() > deadline) return none;
  }
  if (!has_living_child(P_PID, pid)) return none;
  if (job.plan.most_processes && !limit_processes(pid, *job.plan.most_processes)) return none;
  const auto usage = job.samples_memory ? usage_of(job.context.proc, pid, true) : std::nullopt;
  const Spawned main{pid, clock_now(), clock_now(CLOCK_REALTIME),
                     usage ? usage->memory.anonymous : 0};
  return link.release() ? main : none;
}

Fallible<ForkAttempt> Preloader::start(const JobToFork& job) {
  using enum ImportResult::End;
  const auto command = PythonCommand::of(job.context, job.plan);
  if (!command) return cold(command.error().message);
  if (!TemplateLink::has_room_for(job.plan))
    return cold("its command is too long; put it in a file");
  ForkAttempt attempt;
  const bool is_kept = template_ && (template_->link || template_->import.end == unfit);
  const auto other = is_kept ? difference(job, *command) : std::nullopt;
  if (other) {
    wasted_in_a_row_ = template_->forks == 1 ? wasted_in_a_row_ + 1 : 0;
    if (wasted_in_a_row_ == kMostWastedTemplates) attempt.notice = *other;
    RF_CHECK(end_template(job));
  }
  for (bool is_new = !is_kept || other;; is_new = true) {
    if (is_new) RF_CHECK(build(job, *command));
    const ImportResult& import = template_->import;
    if (const auto path = shadowing_file(job, *command)) {
      return cold("the import would have used " + quote(*path) +
                  ", and a warm interpreter does not import from the job's own directory");
    }
    if (import.end == failed) return Fault{Stage::preload, ENOENT, "cannot preload " + import.why};
    if (import.end != ready) return cold(import.why);
    auto main = fork(job, *command);
    if (main && *main) {
      ++template_->forks;
      attempt.main = *main;
      return attempt;
    }
    RF_CHECK(end_template(job));
    RF_CHECK(main);
    if (is_new) return cold("the warm interpreter died or hung");
  }
}

}  // namespace ringfence
