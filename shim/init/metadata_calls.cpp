#include "shim/init/metadata_calls.hpp"

#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "core/os/os.hpp"
#include "core/os/privileges.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/explain/call_trap.hpp"
#include "shim/jail/seccomp.hpp"

namespace ringfence {
namespace {

/// How a call's first arguments name its file.
enum class Naming : std::uint8_t { path, link, descriptor, directory_and_path };
enum class Edit : std::uint8_t {
  mode,
  owner,
  seconds,
  microseconds,
  nanoseconds,
  set_attribute,
  remove_attribute
};

struct MetadataCall {
  long number;
  Naming naming;
  Edit edit;
  std::size_t flags_argument = 0;  ///< The index of the flags argument, or 0 if there is none.
};

constexpr auto kMetadataCalls = std::to_array<MetadataCall>({
    {SYS_fchmod, Naming::descriptor, Edit::mode},
    {SYS_fchmodat, Naming::directory_and_path, Edit::mode},
    {SYS_fchown, Naming::descriptor, Edit::owner},
    {SYS_fchownat, Naming::directory_and_path, Edit::owner, 4},
    {SYS_utimensat, Naming::directory_and_path, Edit::nanoseconds, 3},
    {SYS_setxattr, Naming::path, Edit::set_attribute},
    {SYS_lsetxattr, Naming::link, Edit::set_attribute},
    {SYS_fsetxattr, Naming::descriptor, Edit::set_attribute},
    {SYS_removexattr, Naming::path, Edit::remove_attribute},
    {SYS_lremovexattr, Naming::link, Edit::remove_attribute},
    {SYS_fremovexattr, Naming::descriptor, Edit::remove_attribute},
#ifdef SYS_chmod
    {SYS_chmod, Naming::path, Edit::mode},
    {SYS_chown, Naming::path, Edit::owner},
    {SYS_lchown, Naming::link, Edit::owner},
    {SYS_utime, Naming::path, Edit::seconds},
    {SYS_utimes, Naming::path, Edit::microseconds},
    {SYS_futimesat, Naming::directory_and_path, Edit::microseconds},
#endif
});

using Arguments64 = std::span<const __u64>;

const MetadataCall* shape_of(const seccomp_data& call) {
  const auto* found = std::ranges::find(kMetadataCalls, call.nr, &MetadataCall::number);
  return call.arch == own_abi() && found != kMetadataCalls.end() ? found : nullptr;
}

Fault failing_with(int code) { return {Stage::file, code, {}}; }

Fallible<Fd> open_descriptor_of(const CallingThread& caller, int number) {
  const std::string name = number == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(number);
  auto file = open_at(caller.proc, std::to_string(caller.id) + name, O_PATH);
  return file || file.error().code != ENOENT ? std::move(file) : failing_with(EBADF);
}

/// Parses N from a path such as /proc/self/fd/N, which libc uses. If init opened that path, it
/// would get its own descriptor N.
std::optional<int> descriptor_named(std::string_view path) {
  const bool is_own = is_among(parent_path(path), "/proc/self/fd /proc/thread-self/fd /dev/fd");
  return is_own ? to_number<int>(last_name(path)) : std::nullopt;
}

Fallible<Fd> open_subject(const CallingThread& caller, const MetadataCall& shape,
                          Arguments64 arguments) {
  const bool has_descriptor = shape.naming >= Naming::descriptor;
  const int descriptor = has_descriptor ? static_cast<int>(arguments[0]) : AT_FDCWD;
  const std::uint64_t address = arguments[has_descriptor ? 1 : 0];
  // Only the calls that set times take a null path to mean the descriptor.
  const bool sets_times = shape.edit == Edit::microseconds || shape.edit == Edit::nanoseconds;
  if (shape.naming == Naming::descriptor || (has_descriptor && address == 0 && sets_times))
    return descriptor < 0 ? failing_with(EBADF) : open_descriptor_of(caller, descriptor);
  const auto path = caller.path_at(address);
  if (!path) return failing_with(EFAULT);
  const std::uint64_t flags = shape.flags_argument > 0 ? arguments[shape.flags_argument] : 0;
  Fd directory = RF_TRY(path->starts_with('/') ? Fd() : open_descriptor_of(caller, descriptor));
  if (path->empty() && (flags & AT_EMPTY_PATH) != 0) return directory;
  const bool follows = shape.naming != Naming::link && (flags & AT_SYMLINK_NOFOLLOW) == 0;
  if (const auto number = follows ? descriptor_named(*path) : std::nullopt)
    return open_descriptor_of(caller, *number);
  // Refuse any other magic link in /proc, since it could lead to a file that only init may reach.
  open_how how{};
  how.flags = static_cast<unsigned>(O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW));
  how.resolve = RESOLVE_NO_MAGICLINKS;
  return checked_fd(syscall(SYS_openat2, directory.get(), path->c_str(), &how, sizeof how),
                    Stage::file, "open");
}

bool may_change(const JobContext& context, int file) {
  const auto path = read_link(AT_FDCWD, fd_path(file));
  if (!path) return false;
  // A pipe, a socket or a file in memory lies in no directory.
  if (!path->starts_with('/') || path->starts_with("/memfd:")) return true;
  const ViewEntry* cover = context.view.covering(*path);
  return context.is_scratch(*path) || (cover != nullptr && cover->is_writable());
}

template <class Value>
Fallible<Value> value_at(const CallingThread& caller, std::uint64_t address) {
  const std::string bytes = caller.bytes_at(address, sizeof(Value));
  if (bytes.size() != sizeof(Value)) return failing_with(EFAULT);
  Value value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

Fallible<int> set_times(const CallingThread& caller, Edit edit, const char* path,
                        std::uint64_t address) {
  using Precise = std::array<timespec, 2>;
  using Coarse = std::array<timeval, 2>;
  if (address == 0) return utimensat(AT_FDCWD, path, nullptr, 0);
  if (edit == Edit::nanoseconds)
    return utimensat(AT_FDCWD, path, RF_TRY(value_at<Precise>(caller, address)).data(), 0);
  if (edit == Edit::microseconds)
    return utimes(path, RF_TRY(value_at<Coarse>(caller, address)).data());
  const utimbuf times = RF_TRY(value_at<utimbuf>(caller, address));
  return utime(path, &times);
}

Fallible<int> edit_attribute(const CallingThread& caller, Edit edit, const char* path,
                             Arguments64 values) {
  const auto name = caller.path_at(values[0]);
  if (!name) return failing_with(EFAULT);
  if (edit == Edit::remove_attribute) return removexattr(path, name->c_str());
  if (values[2] > XATTR_SIZE_MAX) return failing_with(E2BIG);
  const std::string value = caller.bytes_at(values[1], values[2]);
  if (value.size() != values[2]) return failing_with(EFAULT);
  return setxattr(path, name->c_str(), value.data(), value.size(), static_cast<int>(values[3]));
}

/// Makes the call, and returns its result: 0, or -1 with errno set. A fault means that the job's
/// arguments were bad, so no call was made.
Fallible<int> edit_file(const CallingThread& caller, Edit edit, const char* path,
                        Arguments64 values) {
  if (edit == Edit::mode) return chmod(path, static_cast<mode_t>(values[0]));
  if (edit == Edit::owner)
    return chown(path, static_cast<uid_t>(values[0]), static_cast<gid_t>(values[1]));
  return edit >= Edit::set_attribute ? edit_attribute(caller, edit, path, values)
                                     : set_times(caller, edit, path, values[0]);
}

}  // namespace

bool is_metadata_call(const seccomp_data& call) { return shape_of(call) != nullptr; }

int make_metadata_call(const JobContext& context, const seccomp_notif& notice) {
  const MetadataCall& shape = *shape_of(notice.data);
  const CallingThread caller{context.proc, static_cast<pid_t>(notice.pid)};
  const Arguments64 arguments(notice.data.args);
  // Drop capabilities, so that init can do no more than the job could.
  const CapabilityPause pause;
  const auto file = open_subject(caller, shape, arguments);
  if (!file) return file.error().code;
  if (!may_change(context, file->get())) return EPERM;
  const std::string path = fd_path(file->get());
  const auto values = arguments.subspan(shape.naming == Naming::directory_and_path ? 2 : 1);
  const auto returned = edit_file(caller, shape.edit, path.c_str(), values);
  if (!returned) return returned.error().code;
  return *returned == 0 ? 0 : errno;
}

}  // namespace ringfence
