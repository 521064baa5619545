#include "core/os/landlock.hpp"

#include <sys/syscall.h>

#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

// Defined here, because the headers that we build with may be older than the running kernel.
constexpr std::uint64_t kExecute = 1U << 0U;
constexpr std::uint64_t kWriteFile = 1U << 1U;
constexpr std::uint64_t kReadFile = 1U << 2U;
constexpr std::uint64_t kReadDirectory = 1U << 3U;
constexpr std::uint64_t kFirstAbiRights = (1U << 13U) - 1;
constexpr std::uint64_t kRefer = 1U << 13U;
constexpr std::uint64_t kTruncate = 1U << 14U;
constexpr std::uint64_t kDeviceControl = 1U << 15U;
constexpr std::uint64_t kResolveUnix = 1U << 16U;
constexpr std::uint64_t kFileRights =
    kExecute | kWriteFile | kReadFile | kTruncate | kDeviceControl;
constexpr std::uint64_t kScopeAbstractSockets = 1U << 0U;
constexpr std::uint64_t kScopeSignals = 1U << 1U;
constexpr unsigned kAskVersion = 1;
constexpr int kRulePathBeneath = 1;

struct RulesetAttributes {
  std::uint64_t files = 0;
  std::uint64_t network = 0;
  std::uint64_t scopes = 0;
};

struct [[gnu::packed]] PathBeneath {
  std::uint64_t access;
  std::int32_t fd;
};

std::uint64_t access_for(Rights rights) {
  switch (rights) {
    case Rights::list:
      return kReadDirectory;
    case Rights::read:
      return kExecute | kReadFile | kReadDirectory;
    case Rights::device:
      return kReadDirectory | (kFileRights & ~kExecute);
    case Rights::connect:
      return kReadFile | kResolveUnix;
    case Rights::scratch:
      return ~kResolveUnix;
    case Rights::write:
      break;
  }
  return ~std::uint64_t{0};
}

}  // namespace

Fallible<int> landlock_abi() {
  const long abi = syscall(SYS_landlock_create_ruleset, nullptr, 0, kAskVersion);
  if (abi > 0) return static_cast<int>(abi);
  Fault error = os_error(Stage::landlock, "use Landlock");
  error.message += error.code == EOPNOTSUPP
                       ? "; add landlock to the kernel's lsm= boot option"
                       : "; it needs Linux 5.13 or later, and a container profile that allows it";
  return error;
}

Fallible<Ruleset> Ruleset::create(int abi, HostSockets sockets) {
  RulesetAttributes attributes;
  attributes.files = kFirstAbiRights | (abi >= kLandlockRenames ? kRefer : 0) |
                     (abi >= kLandlockTruncation ? kTruncate : 0) |
                     (abi >= kLandlockDeviceControl ? kDeviceControl : 0);
  attributes.scopes = abi >= kLandlockScopes ? kScopeAbstractSockets | kScopeSignals : 0;
  Ruleset ruleset;
  ruleset.handled_ = attributes.files;
  if (abi >= kLandlockNamedSockets && sockets != HostSockets::all) attributes.files |= kResolveUnix;
  if (sockets == HostSockets::granted) ruleset.handled_ = attributes.files;
  ruleset.fd_ =
      RF_TRY(checked_fd(syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0),
                        Stage::landlock, "create a Landlock ruleset"));
  return ruleset;
}

int Ruleset::add(int fd, std::uint64_t access) const {
  const PathBeneath rule{access & handled_, fd};
  return static_cast<int>(syscall(SYS_landlock_add_rule, fd_.get(), kRulePathBeneath, &rule, 0));
}

Fallible<> Ruleset::allow(int fd, Rights rights, bool is_directory) const {
  const std::uint64_t access =
      access_for(rights) & (is_directory ? handled_ : kFileRights | kResolveUnix);
  return checked(add(fd, access), Stage::landlock, "add a Landlock rule");
}

Fallible<> Ruleset::allow_streams(std::span<const InheritedFile> streams) const {
  for (const auto& [fd, reads, writes] : streams) {
    const std::uint64_t access = (reads ? kReadFile : 0) | (writes ? kWriteFile | kTruncate : 0);
    // EBADFD means that the file is in no mounted file system, like a memfd, and needs no rule.
    if (add(fd, access | kDeviceControl) != 0 && errno != EBADFD)
      return os_error(Stage::landlock, "add a Landlock rule");
  }
  return Ok{};
}

bool enter_ruleset(int ruleset) { return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0; }

}  // namespace ringfence
