// One small act for each name, which the tests try inside a sandbox and outside. Exit 0 if it
// worked.
#include <fcntl.h>
#include <linux/keyctl.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "tests/helpers/host_probes.hpp"

namespace {

long number(const char* text) { return std::strtol(text, nullptr, 10); }

sockaddr_in loopback(const char* port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(number(port))), {htonl(INADDR_LOOPBACK)}, {}};
}

template <class Address>
const sockaddr* generic(const Address& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}

/// A name that starts with @ is abstract.
int connect_unix(std::string_view name) {
  sockaddr_un address{AF_UNIX, {}};
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  if (name[0] == '@') address.sun_path[0] = '\0';
  const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  const auto size = static_cast<socklen_t>(sizeof address.sun_family + name.size());
  return fd >= 0 && connect(fd, generic(address), size) == 0 ? fd : -1;
}

bool hand_over_stdout(const char* path) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  *rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  const int fd = STDOUT_FILENO;
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  return sendmsg(connect_unix(path), &message, 0) == 1;
}

/// The server closes first, which leaves the port in TIME_WAIT.
bool talk_to_self(const char* port) {
  const sockaddr_in address = loopback(port);
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  return server >= 0 && client >= 0 && bind(server, generic(address), sizeof address) == 0 &&
         listen(server, 1) == 0 && connect(client, generic(address), sizeof address) == 0 &&
         close(accept(server, nullptr, nullptr)) == 0;
}

bool send_to(int type, const char* port) {
  const sockaddr_in address = loopback(port);
  const int fd = socket(AF_INET, type, 0);
  return fd >= 0 && connect(fd, generic(address), sizeof address) == 0 && write(fd, "x", 1) == 1;
}

bool touch_memory(long mapped_mib, long touched_mib) {
  void* start = mmap(nullptr, static_cast<std::size_t>(mapped_mib) << 20U, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start != MAP_FAILED) std::memset(start, 1, static_cast<std::size_t>(touched_mib) << 20U);
  return start != MAP_FAILED;
}

/// Each fails if the object is there already.
bool make_ipc(std::string_view kind) {
  constexpr key_t kKey = 0x72696e67;
  constexpr int kNew = IPC_CREAT | IPC_EXCL | 0600;
  if (kind == "shm") return shmget(kKey, 4096, kNew) >= 0;
  if (kind == "sem") return semget(kKey, 1, kNew) >= 0;
  if (kind == "msg") return msgget(kKey, kNew) >= 0;
  return mq_open("/probe", O_CREAT | O_EXCL | O_RDWR, 0600, nullptr) >= 0;
}

bool limit_parent() {
  const rlimit few{20, 20};
  return prlimit(getppid(), RLIMIT_NOFILE, &few, nullptr) == 0;
}

bool shorten_time_slice(long pid) {
  // A `sched_attr`: its size and policy, its flags, its nice value and priority, and its slice.
  std::array<std::uint64_t, 6> attributes{48, 0, 0, 200'000};
  return syscall(SYS_sched_setattr, pid, attributes.data(), 0) == 0;
}

bool has_peer_pidfd() {
  constexpr int kPeerPidfd = 77;
  std::array<int, 2> ends{};
  int pidfd = -1;
  socklen_t size = sizeof pidfd;
  return socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0 &&
         getsockopt(ends[0], SOL_SOCKET, kPeerPidfd, &pidfd, &size) == 0;
}

using Act = bool (*)(const char*);
const std::initializer_list<std::pair<std::string_view, Act>> kActs{
    {"abort", [](const char*) -> bool { std::abort(); }},
    {"tcp", [](const char* port) { return send_to(SOCK_STREAM, port); }},
    {"udp", [](const char* port) { return send_to(SOCK_DGRAM, port); }},
    {"unix", [](const char* name) { return connect_unix(name) >= 0; }},
    {"loopback", talk_to_self},
    {"hand-over-stdout", hand_over_stdout},
    {"touch", [](const char* mib) { return touch_memory(number(mib), number(mib)); }},
    {"reserve", [](const char* mib) { return touch_memory(number(mib), 10); }},
    {"ipc", [](const char* kind) { return make_ipc(kind); }},
    {"xattr",
     [](const char* path) { return setxattr(path, "user.probe", "x", 1, XATTR_CREATE) == 0; }},
    {"signal", [](const char* pid) { return kill(static_cast<pid_t>(number(pid)), 0) == 0; }},
    {"limit-parent", [](const char*) { return limit_parent(); }},
    {"slice", [](const char* pid) { return shorten_time_slice(number(pid)); }},
    {"ring", [](const char*) { return ringfence::host_has_io_uring(); }},
    {"landlock", [](const char* abi) { return ringfence::host_has_landlock(number(abi)); }},
    {"peer-pidfd", [](const char*) { return has_peer_pidfd(); }},
    {"user-namespace", [](const char*) { return unshare(CLONE_NEWUSER) == 0; }},
    // For these, any answer but the filter's shows that the call reached the kernel.
    {"clone3", [](const char*) { return syscall(SYS_clone3, nullptr, 0) < 0 && errno != ENOSYS; }},
    {"io_uring",
     [](const char*) { return syscall(SYS_io_uring_setup, 0, nullptr) < 0 && errno == EFAULT; }},
    {"bpf", [](const char*) { return syscall(SYS_bpf, -1, nullptr, 0) < 0 && errno != EPERM; }},
    {"keyring",
     [](const char*) {
       return syscall(SYS_keyctl, KEYCTL_DESCRIBE, 0, nullptr, 0) < 0 && errno != EPERM;
     }},
    {"inject",
     [](const char*) { return ioctl(0, TIOCSTI | 1UL << 32U, "x") < 0 && errno != EPERM; }},
};

}  // namespace

int main(int argc, char** argv) {
  for (const auto& [name, act] : kActs) {
    if (argc < 2 || name != argv[1]) continue;
    if (act(argc > 2 ? argv[2] : "")) return 0;
    std::perror(argv[1]);
    return 1;
  }
  return 2;
}
