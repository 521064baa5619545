#include "shim/init/streams.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/init/stream_files.hpp"

namespace ringfence {
namespace {

/// Whether a file has no path, like a pipe, socket or memfd. Landlock ignores such files.
bool is_anonymous(int fd, mode_t mode) {
  struct statfs system {};
  if (S_ISREG(mode)) return fcntl(fd, F_GET_SEALS) > F_SEAL_SEAL;
  return !S_ISCHR(mode) &&
         !(S_ISFIFO(mode) && fstatfs(fd, &system) == 0 && system.f_type != PIPEFS_MAGIC);
}

}  // namespace

JobStreams::~JobStreams() {
  for (const Slot& slot : slots_) {
    if (slot.callers_flags) fcntl(slot.fd.get(), F_SETFL, *slot.callers_flags);
  }
}

Fallible<> JobStreams::adopt(Slot& slot, Fd fd, bool is_named) {
  slot.fd = std::move(fd);
  slot.is_named = is_named;
  struct stat status {};
  RF_CHECK(checked(fstat(slot.fd.get(), &status), Stage::streams, "inspect a stream"));
  slot.mode = status.st_mode;
  slot.needs_rule = !is_anonymous(slot.fd.get(), slot.mode);
  const int flags = fcntl(slot.fd.get(), F_GETFL);
  if (flags < 0 || (flags & O_NONBLOCK) == 0) return Ok{};
  if (!is_named) slot.callers_flags = flags;
  return checked(fcntl(slot.fd.get(), F_SETFL, flags & ~O_NONBLOCK), Stage::streams,
                 "set up a stream");
}

Fallible<> JobStreams::adopt_further(const std::vector<int>& numbers, std::vector<Fd>& passed) {
  if (passed.size() < numbers.size())
    return os_error(Stage::streams, "receive the job's descriptors", {}, EBADF);
  for (const int number : numbers) {
    // Move it above every target number, so that one dup2 cannot overwrite another's source.
    Fd fd = RF_TRY(
        checked_fd(fcntl(passed.back().get(), F_DUPFD_CLOEXEC, std::ranges::max(numbers) + 1),
                   Stage::streams, "copy a descriptor"));
    passed.pop_back();
    struct stat status {};
    RF_CHECK(checked(fstat(fd.get(), &status), Stage::streams, "inspect a descriptor"));
    if (S_ISDIR(status.st_mode)) {
      return Fault{Stage::streams, EISDIR,
                   "descriptor " + std::to_string(number) +
                       " is a directory, and would lead out of the sandbox; grant it by its name"};
    }
    const int flags = fcntl(fd.get(), F_GETFL);
    if ((flags & O_PATH) != 0) {
      return Fault{Stage::streams, EBADF,
                   "descriptor " + std::to_string(number) +
                       " was opened with O_PATH, which gives no access; open it for reading"};
    }
    const int direction = flags & O_ACCMODE;
    if (!is_anonymous(fd.get(), status.st_mode))
      further_rules_.push_back({fd.get(), direction != O_WRONLY, direction != O_RDONLY});
    further_.emplace_back(std::move(fd), number);
  }
  return Ok{};
}

Fallible<> JobStreams::open_expected(const Host& host, const Launch& launch, const View& view,
                                     std::vector<Fd>& passed) {
  if (!launch.job.expect_file.empty())
    expected_.emplace(RF_TRY(open_expect_file(host, launch, view)));
  if (!launch.has_expect) return Ok{};
  if (passed.empty()) return os_error(Stage::streams, "receive the expected output", {}, EBADF);
  expected_.emplace(std::move(passed.back()));
  passed.pop_back();
  return Ok{};
}

void JobStreams::start_relay(std::size_t stream, Fd source, const Launch& launch) {
  const Slot& slot = slots_.at(stream);
  const std::uint64_t usual_most = slot.route == Route::capture ? kDefaultOutputMax : UINT64_MAX;
  const bool never_blocks =
      S_ISREG(slot.mode) || launch.job.*kStreamFiles.at(stream) == "/dev/null";
  Relay& relay = relays_.at(stream - 1)
                     .emplace(std::move(source), slot.fd.get(), never_blocks,
                              launch.job.output_max.value_or(usual_most));
  if (stream == 1 && expected_)
    relay.show_to([this](std::string_view printed) { expected_->add(printed); });
}

Fallible<> JobStreams::add_relay_if_needed(std::size_t stream, const Launch& launch) {
  Slot& slot = slots_.at(stream);
  // The supervisor counts what it captures, but init must know of an overflow before it publishes
  // outputs.
  const bool is_counted = slot.route == Route::capture ? !launch.job.outputs().empty()
                                                       : launch.job.output_max.has_value();
  if (slot.is_on_terminal || !(is_counted || (stream == 1 && expected_))) return Ok{};
  Pipe pipe = RF_TRY(make_pipe());
  RF_CHECK(checked(fcntl(pipe.read.get(), F_SETFL, O_NONBLOCK), Stage::streams, "set up a stream"));
  start_relay(stream, std::move(pipe.read), launch);
  slot.relay_input = std::move(pipe.write);
  slot.needs_rule = false;
  return Ok{};
}

Fallible<> JobStreams::open(const Host& host, const Launch& launch, const View& view,
                            std::vector<Fd> passed, StartWait& wait) {
  RF_CHECK(check_stream_files_are_no_inputs(host, launch, view));
  std::ranges::reverse(passed);
  RF_CHECK(open_expected(host, launch, view, passed));
  stdout_file_ = launch.job.stdout_file;
  for (std::size_t stream = 0; stream < slots_.size(); ++stream) {
    const Route route = launch.routes.at(stream);
    const std::string& path = launch.job.*kStreamFiles.at(stream);
    Slot& slot = slots_.at(stream);
    slot.route = route;
    slot.is_on_terminal = launch.job.tty && (stream < 2 || path.empty());
    if (route == Route::descriptor || route == Route::capture) {
      if (passed.empty()) return os_error(Stage::streams, "receive the job's streams", {}, EBADF);
      Fd fd = std::move(passed.back());
      passed.pop_back();
      if (route == Route::capture) {
        // The supervisor created both ends as non-blocking, so make the job's end blocking.
        slot.fd = std::move(fd);
        captured_pipe_ = slot.fd.get();
        RF_CHECK(checked(fcntl(slot.fd.get(), F_SETFL, 0), Stage::streams, "set up a stream"));
      } else {
        RF_CHECK(adopt(slot, std::move(fd), false));
      }
    } else if (route == Route::null || path == "/dev/null") {
      // Open the sandbox's /dev/null, whose mode the job cannot change.
      slot.fd = RF_TRY(open_at(AT_FDCWD, "/dev/null", stream == 0 ? O_RDONLY : O_WRONLY));
    } else {
      auto file = open_stream_file(host, launch, view, stream, path, slots_[0].fd.get(), wait);
      RF_CHECK(file);
      // If stdout and stderr are one file, share an offset, or they would overwrite each other.
      if (stream == 2 && slots_[1].is_named && is_same_file(slots_[1].fd.get(), file->get())) {
        share_a_file_ = true;
        file = checked_fd(fcntl(slots_[1].fd.get(), F_DUPFD_CLOEXEC, 0), Stage::streams,
                          "copy a stream");
      }
      RF_CHECK(adopt(slot, RF_TRY(std::move(file)), true));
    }
    if (stream > 0) RF_CHECK(add_relay_if_needed(stream, launch));
  }
  RF_CHECK(adopt_further(launch.descriptors, passed));
  // Wait last, so that two jobs that feed each other through named pipes do not deadlock.
  const bool reads_named_pipe = slots_[0].is_named && S_ISFIFO(slots_[0].mode);
  return reads_named_pipe ? await_writer(slots_[0].fd.get(), wait) : Ok{};
}

Fallible<> JobStreams::add_terminal(Fd master, const Launch& launch) {
  RF_CHECK(terminal_.emplace(slots_[0].fd.get(), slots_[1].fd.get())
               .open(std::move(master), launch.terminal_size));
  Fd shown = RF_TRY(
      checked_fd(fcntl(terminal_->master(), F_DUPFD_CLOEXEC, 0), Stage::streams, "copy a stream"));
  start_relay(1, std::move(shown), launch);
  return Ok{};
}

void JobStreams::close_passed() {
  further_.clear();
  for (Slot& slot : slots_) {
    if (slot.route == Route::descriptor && !slot.callers_flags && !slot.relay_input &&
        !slot.is_on_terminal)
      slot.fd.reset();
  }
}

std::array<int, 3> JobStreams::for_program() const {
  std::array<int, 3> fds{};
  std::ranges::transform(slots_, fds.begin(), [this](const Slot& slot) {
    if (slot.is_on_terminal) return terminal_->for_program();
    return slot.relay_input ? slot.relay_input.get() : slot.fd.get();
  });
  return fds;
}

std::vector<std::pair<int, int>> JobStreams::further() const {
  std::vector<std::pair<int, int>> moves;
  moves.reserve(further_.size());
  for (const auto& [fd, number] : further_) moves.emplace_back(fd.get(), number);
  return moves;
}

bool JobStreams::has_callers_terminal() const {
  return std::ranges::any_of(slots_, [](const Slot& slot) {
    return slot.route == Route::descriptor && S_ISCHR(slot.mode) && isatty(slot.fd.get()) == 1;
  });
}

std::vector<InheritedFile> JobStreams::files() const {
  std::vector<InheritedFile> rules = further_rules_;
  for (const Slot& slot : slots_) {
    const bool is_input = &slot == slots_.data();
    if (slot.needs_rule && !slot.is_on_terminal)
      rules.push_back({slot.fd.get(), is_input, !is_input});
  }
  if (terminal_) rules.push_back({terminal_->for_program(), true, true});
  return rules;
}

void JobStreams::add_files_to(FilesSnapshot& snapshot) const {
  for (const Slot& slot : std::span(slots_).subspan(1)) {
    if (slot.is_named) snapshot.add(slot.fd.get());
  }
}

void JobStreams::describe_stdout(Report& report) {
  if (const Slot& slot = slots_[1]; slot.is_named && S_ISREG(slot.mode)) {
    FilesSnapshot snapshot;
    snapshot.add(slot.fd.get());
    report.measured.stdout_file = tidy_path(stdout_file_);
    report.measured.stdout_stamp = snapshot.text();
  }
  // The output of a job that was cut short would differ for that reason alone.
  const bool is_whole =
      report.measured.exit_code && report.stop == StopCause::none && !report.limit && !report.fault;
  if (!expected_ || !is_whole) return;
  if (auto compared = expected_->finish()) {
    report.measured.mismatch = std::move(*compared);
  } else {
    report.fault = compared.error();
  }
}

void JobStreams::measure(Report& report) {
  for (const std::size_t stream : {1U, 2U}) {
    auto& bytes = stream == 1 ? report.measured.out.bytes : report.measured.err.bytes;
    const Slot& slot = slots_.at(stream);
    struct stat status {};
    if (const auto& relay = relays_.at(stream - 1)) {
      bytes = relay->total();
      if (relay->error()) report.fault = relay->error();
    } else if (slot.is_named && S_ISREG(slot.mode) && !share_a_file_ &&
               fstat(slot.fd.get(), &status) == 0) {
      bytes = status.st_size;
    }
  }
  describe_stdout(report);
}

}  // namespace ringfence
