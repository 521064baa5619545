#include "ringfence/supervisor.hpp"

#include "core/support/try.hpp"
#include "shim/entry.hpp"
#include "uring/api/loop.hpp"

namespace ringfence {
namespace {

/// A weaker jail cures neither a fault that has nothing to do with namespaces, nor a passing one.
bool weaker_jail_may_work(const Fault& why) {
  const bool is_namespace_quota = why.code == ENOSPC;
  if (why.scope == Scope::host && !is_namespace_quota) return false;
  return why.stage != Stage::shim && why.stage != Stage::backend && why.stage != Stage::cwd &&
         why.stage != Stage::proxy && why.stage != Stage::input;
}

}  // namespace

Result<Supervisor> Supervisor::create(const Options& options) {
  RF_CHECK(check_resources(options.resources));
  if (options.only_job) RF_CHECK(check_job(*options.only_job));
  if (options.jail != Jail::automatic) return Supervisor(RF_TRY(Loop::open(options, options.jail)));
  auto strong = Loop::open(options, Jail::namespaces);
  if (strong) return Supervisor(std::move(*strong));
  const Fault& why = strong.error();
  if (!weaker_jail_may_work(why)) return why;

  auto weak = Loop::open(options, Jail::landlock);
  if (!weak) {
    return Fault{Stage::jail, why.code,
                 "no jail works on this host. namespace: " + why.message + ". landlock: " +
                     weak.error().message + ". To run with no sandbox, use --jail none"};
  }
  (*weak)->notice("using the weaker landlock jail: " + why.message);
  return Supervisor(std::move(*weak));
}

Supervisor::Supervisor(std::unique_ptr<Loop> loop) : loop_(std::move(loop)) {}
Supervisor::Supervisor(Supervisor&& other) noexcept = default;
Supervisor& Supervisor::operator=(Supervisor&& other) noexcept = default;
Supervisor::~Supervisor() = default;

Result<std::string> Supervisor::submit(Job job) {
  return loop_->submit(loop_->own_client(), std::move(job));
}
bool Supervisor::cancel(std::string_view id) { return loop_->cancel(*loop_->own_client(), id); }
void Supervisor::cancel_all(bool at_once) { loop_->cancel_all(at_once); }
void Supervisor::set_suspended(bool suspended) { loop_->set_suspended(suspended); }
void Supervisor::tell_of_resize() { loop_->tell_of_resize(); }
bool Supervisor::take_suspend_request() {
  return std::exchange(loop_->own_client()->suspend_is_asked, false);
}
void Supervisor::poll(std::optional<Duration> max_wait) { loop_->poll(max_wait); }
std::optional<Event> Supervisor::next() { return loop_->next(*loop_->own_client()); }
bool Supervisor::has_event() const { return !loop_->own_client()->events.empty(); }
int Supervisor::descriptor() { return loop_->descriptor(); }
void Supervisor::wake() const { loop_->wake(); }
std::size_t Supervisor::live() const { return loop_->own_client()->ids.size(); }
std::size_t Supervisor::concurrency() const { return loop_->concurrency(); }
Jail Supervisor::jail() const { return loop_->jail(); }
Backend Supervisor::backend() const { return loop_->backend(); }
Stats Supervisor::stats() const { return loop_->stats(); }
void Supervisor::drain() { loop_->drain(); }
bool Supervisor::cancel_number(std::uint64_t number) { return loop_->cancel_number(number); }
Reservation Supervisor::held() const { return loop_->held(); }
Reservation Supervisor::wanted() const { return loop_->wanted(); }
void Supervisor::set_reserved(const Reservation& elsewhere) { loop_->set_reserved(elsewhere); }
void Supervisor::wake_on(int descriptor) { loop_->wake_on(descriptor); }

std::vector<JobStatus> Supervisor::jobs(std::uint64_t after, std::size_t most) const {
  return loop_->jobs(after, most);
}

Watch Supervisor::watch(int socket, std::function<void(short)> on_ready) {
  loop_->sockets().add(Fd(socket), std::move(on_ready));
  return {*loop_, socket};
}

Watch::Watch(Watch&& other) noexcept
    : loop_(other.loop_), socket_(std::exchange(other.socket_, -1)) {}

Watch::~Watch() {
  if (socket_ >= 0) loop_->sockets().remove(socket_);
}

void Watch::wait_for(short events) { loop_->sockets().wait_for(socket_, events); }

Status Supervisor::write_input(std::string_view id, std::string_view bytes) {
  return loop_->write_input(*loop_->own_client(), id, bytes);
}

Status Supervisor::close_input(std::string_view id) {
  return loop_->close_input(*loop_->own_client(), id);
}

Status Supervisor::signal(std::string_view id, int number) {
  return loop_->signal(*loop_->own_client(), id, number);
}

Status Supervisor::resize(std::string_view id, unsigned rows, unsigned columns) {
  return loop_->resize(*loop_->own_client(), id, rows, columns);
}

Client Supervisor::add_client(const ClientOptions& options) {
  return {*loop_, loop_->add_client(options)};
}

std::optional<Event> Supervisor::wait() {
  while (true) {
    auto event = next();
    if (event || live() == 0) return event;
    poll(std::nullopt);
  }
}

void run_shim_if_asked(int argc, char** argv) {
  if (argc < 2 || argv[1] != kSelfExecArgument) return;
  run_shim(std::span(argv, static_cast<std::size_t>(argc)).subspan(2));
}

}  // namespace ringfence
