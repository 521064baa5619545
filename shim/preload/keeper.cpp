#include "shim/preload/keeper.hpp"

#include <sched.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "core/os/mount_calls.hpp"
#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/support/try.hpp"
#include "core/wire/packing.hpp"
#include "core/wire/protocol.hpp"
#include "shim/preload/library_bytes.hpp"
#include "shim/preload/protocol.h"
#include "shim/spawn/spawn.hpp"

namespace ringfence {

void members(auto& each, Is<ResourceLimit> auto& m) { all_of(each, m, m.resource, m.value); }
void members(auto& each, Is<TemplatePlan> auto& m) {
  all_of(each, m, m.program, m.argv, m.env, m.limits, m.umask, m.aslr);
}

namespace {

// The first byte of each message. Init sends the first three, and the keeper the others.
constexpr std::string_view kStartTemplate = "s";
constexpr std::string_view kResumeTemplate = "r";
constexpr std::string_view kEndTemplate = "e";
constexpr std::string_view kKeepersAnswer = "a";
constexpr std::string_view kTemplateStopped = "p";
constexpr std::string_view kTemplateDied = "d";

/// A file system that holds only the library, and is mounted nowhere. It is the template's first
/// working directory, since the loader can reach nothing else that is outside the job's view.
Fallible<Fd> directory_with_library() {
  Fd directory = RF_TRY(new_mount("tmpfs", {}));
  RF_CHECK(
      write_all(RF_TRY(open_at(directory.get(), "ringfence-template.so", O_WRONLY | O_CREAT)).get(),
                template_library()));
  RF_CHECK(restrict_mount(directory.get(), {}));
  return directory;
}

[[noreturn]] void become_template(const TemplatePlan& wanted, const FilterProgram& filter,
                                  std::span<const Fd> namespaces, int link) {
  SpawnPlan plan{wanted.program, wanted.argv, wanted.env, "."};
  plan.env.emplace_back("LD_PRELOAD=./ringfence-template.so");
  // The sandbox's /proc does not show the template, so the loader cannot find $ORIGIN there.
  const auto real = real_path(wanted.program);
  plan.env.push_back("LD_ORIGIN_PATH=" + std::string(parent_path(real ? *real : "/")));
  plan.streams.fill(open("/dev/null", O_RDWR | O_CLOEXEC));
  plan.descriptors = {{fcntl(link, F_DUPFD_CLOEXEC, kTemplateLink + 1), kTemplateLink}};
  plan.limits = wanted.limits;
  plan.umask = wanted.umask;
  plan.aslr = wanted.aslr;
  const auto enter = [](const Fd& each) { return setns(each.get(), 0) == 0; };
  if (std::ranges::all_of(namespaces, enter) && load_filter(filter) == 0) exec_program(plan);
  _exit(1);
}

class Keeper {
 public:
  Keeper(FilterProgram filter, Fd socket, pid_t init)
      : filter_(std::move(filter)), socket_(std::move(socket)), init_(init), umask_(umask(0)) {}

  /// Returns init's status once it has ended.
  int run() {
    sigset_t child_changed;
    sigemptyset(&child_changed);
    sigaddset(&child_changed, SIGCHLD);
    const Fd children(signalfd(-1, &child_changed, SFD_CLOEXEC));
    while (children && socket_) {
      std::array fds{pollfd{children.get(), POLLIN, 0}, pollfd{socket_.get(), POLLIN, 0}};
      wait_or_exit(fds, std::nullopt);
      if (signalfd_siginfo info{};
          fds[0].revents != 0 && read(children.get(), &info, sizeof info) > 0) {
        while (reap_one(WNOHANG)) {
        }
      }
      if (fds[1].revents != 0) obey();
    }
    // Init cannot finish dying until the template's children in its namespace have been reaped.
    socket_.reset();
    end_template();
    while (!init_status_ && reap_one(0)) {
    }
    return init_status_.value_or(1);
  }

 private:
  bool reap_one(int flags) {
    int status = 0;
    const pid_t pid = waitpid(-1, &status, flags | __WALL | WUNTRACED);
    if (pid == init_ && WIFSTOPPED(status)) {
      kill(init_, SIGCONT);  // As the launcher does, or its job would have no deadline.
    } else if (pid == init_) {
      init_status_ = status;
    } else if (pid > 0 && pid == template_) {
      if (!WIFSTOPPED(status)) template_ = 0;
      (void)send_message(socket_.get(), template_ != 0 ? kTemplateStopped : kTemplateDied, {},
                         MSG_DONTWAIT);
    }
    return pid > 0;
  }

  void obey() {
    const auto request = receive_message(socket_.get());
    if (!request) return socket_.reset();
    if (request->bytes == kResumeTemplate) {
      if (template_ == 0) return;
      // The template shares this process's root, so it needs no capability to follow init's.
      kill(template_, make_root(request->fds.at(0).get()) ? int{kForkSignal} : SIGKILL);
      kill(template_, SIGCONT);
      return;
    }
    end_template();
    const auto link = request->bytes.starts_with(kStartTemplate) ? start_template(*request) : Fd();
    (void)send_message(socket_.get(), kKeepersAnswer,
                       link && *link ? std::vector{link->get()} : std::vector<int>());
  }

  Fallible<Fd> start_template(const Message& request) {
    const auto plan = unpack<TemplatePlan>(std::string_view(request.bytes).substr(1));
    if (!library_) library_ = RF_TRY(directory_with_library());
    RF_CHECK(make_root(request.fds.at(0).get()));
    RF_CHECK(checked(fchdir(library_.get()), Stage::preload, "enter a directory"));
    umask(umask_);
    // Made here, since a socket in the sandbox's network would look like one that a job had left.
    SocketPair link = RF_TRY(make_socket_pair());
    const pid_t child = clone_process(CLONE_FS | SIGCHLD);
    if (child == 0)
      become_template(*plan, filter_, std::span(request.fds).subspan(1), link.far.get());
    RF_CHECK(checked(child, Stage::preload, "start a process"));
    template_ = child;
    return std::move(link.near);
  }

  void end_template() {
    if (template_ == 0) return;
    kill(template_, SIGKILL);
    waitpid(std::exchange(template_, 0), nullptr, 0);
  }

  FilterProgram filter_;
  Fd socket_;
  pid_t init_;
  std::optional<int> init_status_;
  mode_t umask_;
  Fd library_;
  pid_t template_ = 0;
};

}  // namespace

Fallible<KeeperLink> KeeperLink::split(Host& host, const SandboxSpec& spec) {
  SocketPair sockets = RF_TRY(make_socket_pair());
  const pid_t init = clone_process(CLONE_NEWPID | SIGCHLD);
  RF_CHECK(checked(init, Stage::namespaces, "create a PID namespace"));
  if (init == 0) return KeeperLink(std::move(sockets.near));
  close(kChannelFd);
  sockets.near.reset();
  _exit(Keeper(host.filter_for(spec), std::move(sockets.far), init).run() == 0 ? 0 : 1);
}

Fallible<Fd> KeeperLink::await_answer() const {
  while (true) {
    Message message = RF_TRY(receive_message(socket_.get()));
    if (message.bytes != kKeepersAnswer) continue;
    if (message.fds.empty())
      return Fault{Stage::preload, ECHILD, "the warm interpreter could not be started"};
    return std::move(message.fds[0]);
  }
}

Fallible<Fd> KeeperLink::start(const TemplatePlan& plan, int proc) const {
  std::vector<Fd> places;
  places.push_back(RF_TRY(open_at(AT_FDCWD, "/", O_PATH)));
  for (const char* name : {"self/ns/net", "self/ns/ipc", "self/ns/pid"})
    places.push_back(RF_TRY(open_at(proc, name, O_RDONLY)));
  std::vector<int> fds;
  std::ranges::transform(places, std::back_inserter(fds), &Fd::get);
  RF_CHECK(send_message(socket_.get(), std::string(kStartTemplate) + pack(plan), fds));
  return await_answer();
}

Fallible<> KeeperLink::resume() const {
  // The template stops again if someone else continues it. That is no answer to this request.
  while (wait_for(socket_.get(), POLLIN, Duration::zero())) {
    if (!has_stopped()) return Fault{Stage::preload, ECHILD, "the warm interpreter died"};
  }
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  return send_message(socket_.get(), kResumeTemplate, {root.get()});
}

void KeeperLink::end() const {
  if (send_message(socket_.get(), kEndTemplate)) (void)await_answer();
}

bool KeeperLink::has_stopped() const {
  const auto event = receive_message(socket_.get());
  return event && event->bytes == kTemplateStopped;
}

}  // namespace ringfence
