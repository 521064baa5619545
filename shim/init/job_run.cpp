#include "shim/init/job_run.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/stat.h>

#include "core/job/state.hpp"
#include "core/os/built_layer.hpp"
#include "core/os/os.hpp"
#include "core/policy/planner.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/explain/observer.hpp"
#include "shim/explain/scratch_files.hpp"
#include "shim/host/channel.hpp"
#include "shim/host/layers_in_use.hpp"
#include "shim/init/job_files.hpp"
#include "shim/init/job_watch.hpp"
#include "shim/init/metadata_calls.hpp"
#include "shim/init/stream_files.hpp"
#include "shim/outputs/job_outputs.hpp"
#include "shim/outputs/publication.hpp"
#include "shim/outputs/rescue.hpp"
#include "shim/spawn/program_start.hpp"

namespace ringfence {
namespace {

Fallible<> check_strict(const Report& report) {
  if (!report.measured.refusals.empty()) {
    return Fault{
        Stage::strict, ENOENT,
        "--strict needs every read grant to work: " + printable(report.measured.refusals[0]) +
            "; correct that path, or leave it out"};
  }
  if (report.unenforced.bits == 0) return Ok{};
  return Fault{Stage::strict, ENOTSUP,
               "--strict needs every protection, and this job would lack: " +
                   join(report.unenforced.names(), ", ") + "; see ringfence doctor"};
}

Fault interrupted_call() {
  return {Stage::seccomp, EINTR,
          "a signal interrupted a system call while --explain held it up, so the job's results may "
          "be wrong; the list of denials is right, but run the job again without --explain to get "
          "its results"};
}

Fault output_after_hangup() {
  return {
      Stage::produce, EIO,
      "the end of its terminal killed a process that it left running, so its outputs may not be "
      "whole; wait for that process in the job, or drop tty"};
}

/// A client's home need not be its server's.
std::string callers_home(const Host& host, const Launch& launch) {
  if (launch.home.empty() || launch.home == host.config.home()) return host.config.home();
  const auto place = find_file({host.tree.files()}, launch.home);
  return place ? place->path : normal_path(launch.home);
}

/// Applies a client's umask while init creates files on the host for that client.
class BorrowedUmask {
 public:
  explicit BorrowedUmask(std::optional<unsigned> mask) {
    if (mask) own_ = umask(*mask);
  }
  BorrowedUmask(const BorrowedUmask&) = delete;
  BorrowedUmask& operator=(const BorrowedUmask&) = delete;
  ~BorrowedUmask() {
    if (own_) umask(*own_);
  }

 private:
  std::optional<mode_t> own_;
};

class JobRun {
 public:
  JobRun(InitState& sandbox, Launch launch, Report& report)
      : sandbox_(sandbox),
        host_(sandbox.host),
        launch_(std::move(launch)),
        report_(report),
        wait_(launch_.job.timeout),
        limits_(*host_.cgroups, sandbox.id, sandbox.spec, sandbox.cgroups, launch_),
        outputs_(host_.tree, host_.undo_log, host_.rescued, sandbox.spare_staging,
                 sandbox.host.write_history, view_) {}
  JobRun(const JobRun&) = delete;
  JobRun& operator=(const JobRun&) = delete;
  ~JobRun() {
    // Unmount first, since a staging directory cannot be removed while it holds mounts.
    sandbox_.jail->leave_view();
    if (trap_ != nullptr) trap_->close();
    if (sandbox_.proxy && sandbox_.proxy->is_open()) (void)sandbox_.proxy->close(false);
    if (!may_keep_cgroups_) sandbox_.cgroups.remove();
  }

  /// An error means that the program did not start.
  Fallible<> run(std::vector<Fd> passed) {
    if (launch_.job.explain) report_.measured.denied.emplace();
    RF_CHECK(plan_the_view());
    if (may_move_files() || !view_.outputs_in_place.empty()) first_file_time_ = mark_file_time();
    // This may refuse the job or wait for another job, so do it before truncating the stream files.
    RF_CHECK(outputs_.prepare(sandbox_.host.staging_places, launch_.job.replace_dirs,
                              [this] { return wait_.pause(); }));
    RF_CHECK(open_streams(std::move(passed)));
    RF_CHECK(view_.program);
    if (launch_.job.tty) RF_CHECK(streams_.add_terminal(RF_TRY(new_terminal()), launch_));

    // A job that can reach its cgroups' files could read an earlier job's usage, or change a later
    // job's limits.
    const bool is_reached = !sandbox_.spec.controllers.empty() &&
                            (!host_.has_namespaces() || host_.cgroups->is_shown_in(view_));
    if (is_reached) sandbox_.cgroups.remove();
    RF_CHECK(limits_.prepare_cgroups());
    RF_CHECK(limits_.open_given_cgroups(host_.tree.root.get(), launch_.job));
    if (sandbox_.proxy)
      RF_CHECK(sandbox_.proxy->open(control_socket_.get(), launch_,
                                    sandbox_.jail->take_proxy_sockets(), wait_));
    prepared_ = RF_TRY(sandbox_.jail->prepare(
        launch_, view_,
        {streams_.files(), streams_.captured_pipe(), outputs_.stagings(),
         sandbox_.cgroups.directories(),
         launch_.gets_trust ? sandbox_.proxy->trust() : std::span<const Fd>()}));
    RF_CHECK(give_files(launch_, view_, prepared_, exchange_.get()));
    *view_.program = in_jail(prepared_, *view_.program);
    report_.unenforced = prepared_.unenforced;
    RF_CHECK(prepare_sampling());
    if (host_.config.strict) RF_CHECK(check_strict(report_));
    RF_CHECK(set_context());
    SpawnPlan plan = RF_TRY(plan_spawn());
    if (observer_) observer_->note_program(*view_.program, plan.start);
    RF_CHECK(outputs_.set_old_ones_aside());
    const auto main = start(plan);
    if (!main) {
      list_denials({});
      RF_CHECK(outputs_.put_back(false, report_.measured.rescued));
      return main.error();
    }
    report_.measured.cwd = std::move(plan.start);
    watch(*main);
    const ProxyAnswer traffic = close_proxy_use();
    list_denials(traffic.denied);
    rescue_files();
    give_hints(traffic);
    if (observer_ && trap_->missed_a_call() && has_succeeded()) note(interrupted_call());
    may_keep_cgroups_ = !is_reached;
    note(collect_files(host_, launch_, view_, prepared_, exchange_.get(), report_));
    if (has_succeeded())
      note(check_collected_whole(launch_, view_, prepared_, cut_short_, report_));
    if (has_succeeded()) note(check_home_links(view_, prepared_));
    streams_.add_files_to(snapshot_);
    if (!view_.outputs.empty()) finish_outputs();
    report_.measured.files_stamp = snapshot_.text();
    return Ok{};
  }

  /// Call after `run` fails. If a stop caused that, puts the stop in the report and returns true.
  bool report_early_stop() {
    report_.stop = wait_.stop();
    if (report_.stop != StopCause::deadline) return report_.stop != StopCause::none;
    report_.measured.wall = wait_.waited();
    return true;
  }

  bool supervisor_is_gone() const { return supervisor_gone_; }

 private:
  Fallible<> plan_the_view() {
    const BorrowedUmask mask(launch_.umask);
    std::ranges::copy(host_.config.protect, std::back_inserter(launch_.protect));
    launch_.home = callers_home(host_, launch_);
    auto planned =
        plan_view({host_.tree.files(), sandbox_.host.write_history, host_.tree.base,
                   host_.config.jail, host_.config.user_home, launch_.protect,
                   host_.private_directory, host_.config.account.home, layer_versions_name()},
                  launch_);
    // An `expect_file` that cannot be opened cannot be hidden either, but the first says more.
    if (!planned && !launch_.job.expect_file.empty())
      RF_CHECK(open_expect_file(host_, launch_, {}));
    view_ = RF_TRY(std::move(planned));
    report_.measured.refusals = std::move(view_.refusals);
    layers_in_use_ = RF_TRY(LayersInUse::mark(host_.tree.root.get(), view_));
    return Ok{};
  }

  Fallible<> open_streams(std::vector<Fd> passed) {
    const BorrowedUmask mask(launch_.umask);
    const auto take_last = [&](Fd& place) {
      if (passed.empty()) return;
      place = std::move(passed.back());
      passed.pop_back();
    };
    if (sandbox_.proxy) take_last(control_socket_);
    if (launch_.has_exchange()) take_last(exchange_);
    return streams_.open(host_, launch_, view_, std::move(passed), wait_);
  }

  Fallible<Fd> new_terminal() const {
    constexpr int kFlags = O_RDWR | O_NOCTTY | O_NONBLOCK;
    const int own = sandbox_.jail->own_terminals();
    return own >= 0 ? open_at(own, "ptmx", kFlags) : open_at(AT_FDCWD, "/dev/ptmx", kFlags);
  }

  bool wants_hints() const {
    return std::ranges::count(std::span(launch_.wanted_hints).first(kFirstNotice), true) > 0;
  }

  /// A job with a write grant can move a user's only copy of a file into scratch space.
  bool may_move_files() const { return launch_.job.rescue && !view_.untrusted.empty(); }

  /// A file with an earlier time was not made by the job. The start counts if the job had to wait,
  /// less a margin, since file times come from a coarser clock.
  Duration file_time_at_start() const {
    const Duration started = report_.measured.started_at->time_since_epoch();
    return std::max(first_file_time_, started - std::chrono::milliseconds(20));
  }

  void rescue_files() {
    const auto paths = context_ && may_move_files()
                           ? paths_to_rescue(*context_, file_time_at_start())
                           : std::vector<std::string>();
    if (paths.empty()) return;
    const auto root = open_at(AT_FDCWD, "/", O_PATH);
    if (!root) return note(root.error());
    auto copies = rescue(host_.rescued, root->get(), paths, file_time_at_start());
    if (!copies) return note(copies.error());
    report_.measured.rescued = std::move(*copies);
  }

  Fallible<int> open_proc() {
    if (sandbox_.jail->own_proc() >= 0) return sandbox_.jail->own_proc();
    if (!host_proc_) host_proc_ = RF_TRY(open_at(AT_FDCWD, "/proc", O_PATH));
    return host_proc_.get();
  }

  Fallible<> prepare_sampling() {
    const std::optional<Hint>& notice = limits_.notice();
    if (!notice) return Ok{};
    report_.unenforced.add({Feature::exact_limits});
    if (host_.config.strict) {
      return Fault{Stage::strict, ENOTSUP,
                   "--strict needs exact limits, and there is no cgroup for " + notice->subject +
                       ": " + notice->detail};
    }
    report_.hints.push_back(*notice);
    const int proc = RF_TRY(open_proc());
    limits_.sample({sandbox_.processes, proc, limits_.sampled(), prepared_.counts_processes,
                    limits_.sampled().memory ? places_in_memory(view_) : std::vector<std::string>(),
                    report_.measured});
    return Ok{};
  }

  bool needs_context() const {
    return host_.config.jail != Jail::none &&
           (launch_.job.explain || !launch_.job.preload.empty() || wants_hints() ||
            may_move_files() || host_.guards_metadata);
  }

  Fallible<> set_context() {
    if (!needs_context()) return Ok{};
    const int proc = RF_TRY(open_proc());
    context_.emplace(JobContext{host_, launch_, view_, prepared_, proc});
    if (launch_.job.explain) {
      observer_.emplace(*context_, sandbox_.spec);
      trap_ = &watching_trap_.emplace(RF_TRY(Observer::trap_for(host_, sandbox_.spec, launch_)));
    } else if (host_.guards_metadata) {
      if (!sandbox_.metadata_trap)
        sandbox_.metadata_trap = RF_TRY(CallTrap::create(metadata_filter(), {}));
      trap_ = &*sandbox_.metadata_trap;
    }
    return Ok{};
  }

  void answer(const seccomp_notif& notice) {
    const int refusal = trap_->refusal_of(notice.data);
    const bool is_ours = host_.guards_metadata && is_metadata_call(notice.data);
    if (observer_) observer_->examine(notice, refusal != 0 && !is_ours);
    if (is_ours) return trap_->answer_as_done(notice, make_metadata_call(*context_, notice));
    trap_->answer(notice, refusal);
  }

  ProxyAnswer close_proxy_use() {
    if (!sandbox_.proxy) return {};
    auto answer = sandbox_.proxy->close(report_.stop == StopCause::none);
    if (!answer) {
      note(answer.error());
      return {};
    }
    if (!answer->error.empty()) note(Fault{Stage::proxy, answer->code, answer->error});
    report_.measured.network = std::move(answer->network);
    return std::move(*answer);
  }

  void list_denials(const std::vector<Denial>& by_the_proxy) {
    if (!observer_) return;
    auto& denied = report_.measured.denied.emplace(by_the_proxy);
    std::ranges::move(observer_->denials(), std::back_inserter(denied));
    denied.resize(std::min(denied.size(), kMostDenials));
  }

  void give_hints(const ProxyAnswer& traffic) {
    const auto& status = report_.measured.exit_code;
    if (context_ && wants_hints() && status && !report_.limit && report_.stop == StopCause::none)
      std::ranges::move(find_hints(*context_, !passed_its_checks(), sandbox_.known_programs),
                        std::back_inserter(report_.hints));
    const auto drop = [&](HintTopic topic) {
      std::erase_if(report_.hints, [&](const Hint& hint) { return hint.topic() == topic; });
    };
    if (!report_.measured.rescued.empty()) drop(kOutputHint);
    if (passed_its_checks() || !launch_.wanted_hints[kFailureHint]) return;
    const std::vector<Hint> of_proxy = network_hints(traffic, launch_.job.explain);
    if (!of_proxy.empty()) drop(kFailureHint);
    report_.hints.insert(report_.hints.end(), of_proxy.begin(), of_proxy.end());
  }

  Fallible<SpawnPlan> plan_spawn() {
    // Hints and rescue read the command later, so the launch must keep it if there is a context.
    SpawnPlan spawn = plan_program(host_, launch_, view_, prepared_, context_.has_value());
    spawn.trap = trap_;
    spawn.streams = streams_.for_program();
    spawn.descriptors = streams_.further();
    spawn.cgroups = limits_.join_fds();
    spawn.limits = RF_TRY(plan_limits(launch_.job, host_.config.job_open_files));
    spawn.cpus = launch_.cpus;
    if (spawn.cpus.empty() && launch_.job.cpu) spawn.cpus = {*launch_.job.cpu};
    // With `explain`, the job's own filter already includes the CPU lock.
    if (!launch_.cpus.empty() && !observer_) spawn.cpu_lock = cpu_lock_filter();
    spawn.umask = launch_.umask;
    spawn.takes_terminal = launch_.job.tty;
    spawn.ruleset = prepared_.ruleset;
    spawn.user_namespace = prepared_.user_namespace;
    if (prepared_.counts_processes) spawn.most_processes = launch_.job.pids;
    spawn.aslr = launch_.job.aslr;
    spawn.drop_capabilities = host_.config.jail != Jail::none;
    spawn.die_with_parent = !host_.has_namespaces();
    return spawn;
  }

  Fallible<Spawned> start(SpawnPlan& plan) {
    if (launch_.job.preload.empty())
      return start_program(host_, launch_, view_, plan, trap_, wait_);
    const auto renew_cgroups = [&]() -> Fallible<> {
      RF_CHECK(limits_.prepare_cgroups());
      plan.cgroups = limits_.join_fds();
      return Ok{};
    };
    ForkAttempt fork{std::nullopt, obstacle_to_fork(host_, launch_)};
    if (fork.notice.empty())
      fork = RF_TRY(sandbox_.preloader->start(
          {*context_, plan, wait_, renew_cgroups, limits_.sampled().memory.has_value()}));
    if (!fork.notice.empty() && launch_.wanted_hints[kPreloadNotice]) {
      report_.hints.push_back(
          {fork.main ? Hint::Fact::template_wasted : Hint::Fact::started_cold, {}, fork.notice});
    }
    report_.measured.preloaded = fork.main.has_value();
    return fork.main ? *fork.main : start_program(host_, launch_, view_, plan, trap_, wait_);
  }

  void watch(const Spawned& main) {
    report_.started = main.started;
    if (launch_.job.report_start) {
      Frame started{FrameKind::started, 0, {}};
      started.report.started = main.started;
      (void)send_frame(started);  // If the supervisor is gone, the watch finds out at once.
    }
    report_.measured.started_at.emplace(
        std::chrono::floor<std::chrono::microseconds>(main.started_since_epoch));
    report_.enforced = prepared_.enforced;
    if (has_process_limits(launch_.job)) {
      report_.enforced.add({Feature::rlimits});
    }
    if (Sampler* sampler = limits_.sampler()) sampler->note_start(main.pid, main.inherited_memory);
    JobWatch watch(sandbox_.processes, sandbox_.signals.get(), main, streams_, limits_,
                   launch_.job.file_size, report_);
    // Not for a job with a timeout: a stopped supervisor could not enforce the deadline.
    if (!launch_.job.timeout && !launch_.job.tty && streams_.has_callers_terminal())
      watch.tell_of_stops();
    if (!launch_.job.kill_leftovers) watch.wait_for_leftovers(launch_.job.grace);
    watch.call_on_sigio([this] {
      const auto covered = sandbox_.jail->mask_again();
      note(covered);
      return static_cast<bool>(covered);
    });
    if (outputs_.has_any_in_place()) watch.call_every_second([this] { outputs_.note_alive(); });
    if (trap_ != nullptr) {
      if (watching_trap_) trap_->end_handover();
      watch.serve(*trap_, [this](const seccomp_notif& notice) { answer(notice); });
    }
    streams_.close_passed();
    for (const Request& request : wait_.early()) watch.obey(request);
    watch.run();
    supervisor_gone_ = watch.supervisor_is_gone();
    if (input_was_cut_off()) note(Fault{Stage::streams, EPIPE, "its supervisor died"});
    cut_short_ = watch.cut_short();
    streams_.measure(report_);
    limits_.measure(report_);
    judge_exit(launch_.job, report_.measured);
    if (watch.hung_up_on_a_process() && !view_.outputs.empty() && has_succeeded())
      note(output_after_hangup());
    if (report_.limit || passed_its_checks() || report_.stop != StopCause::none) return;
    if (limits_.pids_were_hit()) {
      report_.limit = Limit::pids;
    } else if (launch_.job.file_size && (watch.saw_file_size_signal() || filled_a_file())) {
      report_.limit = Limit::file_size;
    }
  }

  /// Whether the job's EOF on stdin may have come from the supervisor's death. A dying process
  /// closes its descriptors before its pidfd becomes readable, so check /proc too.
  bool input_was_cut_off() const {
    return !view_.outputs.empty() && launch_.routes[0] == Route::descriptor &&
           (is_exiting(host_.supervisor.process, host_.tree.root.get()) ||
            wait_for(kSupervisorFd, POLLIN, Duration::zero()));
  }

  /// Records a fault after the program has started: its results are incomplete. The first one wins.
  void note(const Fallible<>& step) {
    if (!step && !report_.fault) report_.fault = step.error();
  }

  Fault with_cure(Fault fault) const {
    if (fault.code != ENOENT) return fault;
    fault.message +=
        view_.start.empty()
            ? "; it started in its private home, so give it a cwd, or the output's whole path"
            : "; the job must create a file or a directory with exactly that name";
    return fault;
  }

  /// Whether the program itself did right, even if a limit or a fault then fails the job.
  bool passed_its_checks() const { return report_.measured.verdict == true; }
  bool has_succeeded() const { return is_success_so_far(report_) && !supervisor_gone_; }

  void finish_outputs() {
    sandbox_.jail->leave_view();
    report_.measured.discarded = list_discarded(host_.tree.root.get(), outputs_.stagings());
    const Duration started = file_time_at_start();
    if (!report_.measured.discarded.empty() && may_move_files()) outputs_.rescue_discarded(started);
    if (has_succeeded()) {
      if (const auto published = outputs_.publish_all(launch_.job, cut_short_); !published)
        note(with_cure(published.error()));
    }
    if (!has_succeeded()) note(outputs_.publish_after_failure(launch_.job));
    report_.produced_bytes = outputs_.list_published(launch_.job, snapshot_);
    const bool is_finished = passed_its_checks() && report_.stop == StopCause::none;
    if (!has_succeeded() && may_move_files())
      note(outputs_.rescue_unpublished(is_finished, started));
    // A failure to restore an old output matters more than any earlier fault.
    if (const auto back = outputs_.put_back(is_finished, report_.measured.rescued); !back)
      report_.fault = back.error();
  }

  bool filled_a_file() const {
    const auto is_full = [&](Route route, std::optional<std::uint64_t> bytes) {
      return route == Route::file && !launch_.job.output_max && bytes == launch_.job.file_size &&
             bytes > 0U;
    };
    if (is_full(launch_.routes[1], report_.measured.out.bytes) ||
        is_full(launch_.routes[2], report_.measured.err.bytes)) {
      return true;
    }
    std::vector<std::string> places{prepared_.temporary, prepared_.home};
    if (host_.has_namespaces()) places.insert(places.end(), {"/dev/shm", kVarTmp});
    for (const auto& [path, grant] : view_.entries) {
      if (grant.takes_writes()) places.push_back(path);
    }
    if (host_.config.jail == Jail::none) places.push_back(view_.start);
    return has_file_of_size(places, *launch_.job.file_size,
                            report_.measured.started_at->time_since_epoch());
  }

  InitState& sandbox_;
  const Host& host_;
  Launch launch_;
  Report& report_;
  StartWait wait_;
  JobLimits limits_;
  View view_;
  LayersInUse layers_in_use_;
  JobStreams streams_;
  Fd exchange_;
  Fd control_socket_;
  JobOutputs outputs_;
  Duration first_file_time_{};
  FilesBeingWritten cut_short_;
  FilesSnapshot snapshot_;
  bool may_keep_cgroups_ = false;
  PreparedJail prepared_;
  Fd host_proc_;
  std::optional<JobContext> context_;
  std::optional<Observer> observer_;
  std::optional<CallTrap> watching_trap_;
  CallTrap* trap_ = nullptr;
  bool supervisor_gone_ = false;
};

/// Decides the scope of an EMFILE. The limit is init's own, so waiting for other jobs cannot help.
/// A new sandbox can, if this one holds many descriptors from earlier jobs.
Fault blame_for_descriptors(Fault fault, std::size_t kept_from_earlier_jobs) {
  constexpr std::size_t kTooFewToMatter = 16;
  fault.scope = kept_from_earlier_jobs > kTooFewToMatter ? Scope::sandbox : Scope::job;
  fault.message +=
      "; up to 256 grants inside others take a descriptor each, and each directory of outputs "
      "takes "
      "several, so name fewer, or raise ulimit -Hn";
  return fault;
}

}  // namespace

Report run_job(InitState& sandbox, Launch launch, std::vector<Fd> streams) {
  Report report;
  const std::size_t kept = sandbox.jail->descriptors_kept();
  bool may_go_on = true;
  {
    JobRun job(sandbox, std::move(launch), report);
    if (auto ran = job.run(std::move(streams)); !ran && !job.report_early_stop()) {
      const Fault& fault = ran.error();
      report.fault = fault.code == EMFILE ? blame_for_descriptors(fault, kept) : fault;
      // A sandbox learns about cgroups only when it is created, so end it after a cgroup fault.
      may_go_on = fault.scope == Scope::job && fault.stage != Stage::cgroup;
    }
    may_go_on = may_go_on && !job.supervisor_is_gone() && sandbox.host.config.reuses_sandboxes;
  }
  report.reusable =
      sandbox.jail->reset() && may_go_on && (!sandbox.proxy || sandbox.proxy->is_idle());
  return report;
}

}  // namespace ringfence
