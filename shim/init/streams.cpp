#include "shim/init/streams.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

#include "core/job/keys.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/view/lookup.hpp"
#include "shim/init/channel.hpp"
#include "shim/posix/file_identity.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

/// Waits for `fd`, or for `patience`, unless the supervisor speaks or dies first.
Fallible<> wait_unless_stopped(int fd, std::optional<Duration> patience) {
  std::array fds{kRequestPoll, kSupervisorPoll, pollfd{fd, POLLIN, 0}};
  wait_for(fds, patience);
  if (fds[0].revents != 0) {
    const auto received = receive_request();
    if (received && std::holds_alternative<Suspend>(received->request)) {
      return wait_unless_stopped(fd, patience);
    }
  }
  if (fds[0].revents == 0 && fds[1].revents == 0) return Ok{};
  return Fault{Stage::streams, ECANCELED, "stopped while waiting for the pipe's other end"};
}

Fallible<Fd> open_named_pipe(const Place& place, const Lookup& lookup, bool is_input) {
  if (lookup.untrusted_above(place.path)) {
    return Fault{Stage::streams, EPERM, "it is a named pipe that a job may have made; remove it"};
  }
  while (true) {
    auto pipe = open_at(AT_FDCWD, fd_path(descriptor_of(place)),
                        O_NONBLOCK | (is_input ? O_RDONLY : O_WRONLY));
    if (pipe && is_input) RF_CHECK(wait_unless_stopped(pipe->get(), std::nullopt));
    if (pipe || pipe.error().code != ENXIO) return pipe;
    RF_CHECK(wait_unless_stopped(-1, std::chrono::milliseconds(10)));
  }
}

/// Through a read-only mount, so that the job cannot change the file's mode or times either.
Fallible<Fd> open_input(const Host& host, const Place& place) {
  if (place.is_folder()) return os_error(Stage::streams, "open", {}, EISDIR);
  Fd copy;
  if (host.has_namespaces()) {
    const HostVisit visit = RF_TRY(host.tree.visit());
    copy = RF_TRY(clone_tree(descriptor_of(place), "", {.execute = false, .devices = true}));
  }
  return open_at(AT_FDCWD, fd_path(copy ? copy.get() : descriptor_of(place)),
                 O_RDONLY | O_NONBLOCK);
}

bool is_protected(const Host& host, const Place& place) {
  return place.type == FileType::file &&
         std::ranges::any_of(host.config.protect, [&](const std::string& path) {
           const auto other = find_place({host.tree.files()}, path);
           return other && other->identity == place.identity;
         });
}

Fallible<Fd> open_file(const Host& host, const View& view, const std::string& path, bool is_input) {
  constexpr int kOutput = O_WRONLY | O_TRUNC | O_NONBLOCK;
  const HostFiles files = host.tree.files();
  const Lookup lookup{files, view.untrusted, &host.write_history};
  const auto place = find_place(lookup, path);
  if (place && place->type == FileType::pipe) return open_named_pipe(*place, lookup, is_input);
  if (place && is_input) return open_input(host, *place);
  if (place && is_protected(host, *place)) {
    return Fault{Stage::streams, EPERM, "it is the results file; name another"};
  }
  if (place) return open_at(AT_FDCWD, fd_path(descriptor_of(*place)), kOutput);
  if (is_input || place.error().code != ENOENT) return place.error();
  const Place folder = RF_TRY(find_place(lookup, std::string(parent_path(path))));
  const std::string name(last_name(path));
  // A symlink to a file that is yet to be made.
  if (const auto target = read_link(descriptor_of(folder), name);
      target && !lookup.untrusted_above(join_path(folder.path, name))) {
    return open_file(host, view, join_path(folder.path, *target), is_input);
  }
  return open_at(descriptor_of(folder), name, kOutput | O_CREAT | O_NOFOLLOW);
}

Fault explain(std::size_t stream, const std::string& path, const Fault& cause) {
  const bool is_bare = cause.stage == Stage::grant || cause.code == EPERM;
  std::string message = "cannot open " + std::string(key_name(kStreamFiles.at(stream))) + ' ' +
                        quote(path) + ": " + (is_bare ? cause.message : errno_text(cause.code));
  if (cause.code == ENOENT && stream > 0) message += "; create its folder first, or use mkdir";
  return {cause.stage == Stage::mount ? Stage::mount : Stage::streams, cause.code,
          std::move(message)};
}

/// Landlock does not govern what has no place in a file system, and takes no rule for it.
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

Fallible<> JobStreams::add_relay(std::size_t stream, std::uint64_t most) {
  Slot& slot = slots_.at(stream);
  Pipe pipe = RF_TRY(make_pipe());
  RF_CHECK(checked(fcntl(pipe.read.get(), F_SETFL, O_NONBLOCK), Stage::streams, "set up a stream"));
  relays_.at(stream - 1).emplace(std::move(pipe.read), slot.fd.get(), S_ISREG(slot.mode), most);
  slot.relay_input = std::move(pipe.write);
  slot.needs_rule = false;
  return Ok{};
}

Fallible<> JobStreams::open(const Host& host, const Launch& launch, const View& view,
                            std::vector<Fd> passed) {
  std::ranges::reverse(passed);
  for (std::size_t stream = 0; stream < slots_.size(); ++stream) {
    const Route route = launch.routes.at(stream);
    const std::string& path = launch.job.*kStreamFiles.at(stream);
    Slot& slot = slots_.at(stream);
    if (route == Route::descriptor || route == Route::capture) {
      if (passed.empty()) return os_error(Stage::streams, "receive the job's streams", {}, EBADF);
      Fd fd = std::move(passed.back());
      passed.pop_back();
      if (route == Route::capture) {
        // The supervisor made both ends non-blocking in one call.
        slot.fd = std::move(fd);
        RF_CHECK(checked(fcntl(slot.fd.get(), F_SETFL, 0), Stage::streams, "set up a stream"));
        continue;
      }
      RF_CHECK(adopt(slot, std::move(fd), false));
    } else if (route == Route::null || path == "/dev/null") {
      // The job's own, whose mode it cannot change.
      slot.fd = RF_TRY(open_at(AT_FDCWD, "/dev/null", stream == 0 ? O_RDONLY : O_WRONLY));
    } else {
      auto file = open_file(host, view, path, stream == 0);
      if (!file) return explain(stream, path, file.error());
      // Two positions in one file would overwrite each other.
      if (stream == 2 && slots_[1].is_named && is_same_file(slots_[1].fd.get(), file->get())) {
        share_a_file_ = true;
        file = checked_fd(fcntl(slots_[1].fd.get(), F_DUPFD_CLOEXEC, 0), Stage::streams,
                          "copy a stream");
      }
      RF_CHECK(adopt(slot, RF_TRY(std::move(file)), true));
    }
    if (stream > 0 && launch.job.output_max) RF_CHECK(add_relay(stream, *launch.job.output_max));
  }
  return Ok{};
}

std::array<int, 3> JobStreams::for_program() const {
  std::array<int, 3> fds{};
  std::ranges::transform(slots_, fds.begin(), [](const Slot& slot) {
    return slot.relay_input ? slot.relay_input.get() : slot.fd.get();
  });
  return fds;
}

StreamRuleFds JobStreams::files() const {
  StreamRuleFds fds{};
  std::ranges::transform(slots_, fds.begin(),
                         [](const Slot& slot) { return slot.needs_rule ? slot.fd.get() : -1; });
  return fds;
}

void JobStreams::measure(Report& report) const {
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
}

}  // namespace ringfence
