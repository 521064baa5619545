#include "shim/entry.hpp"

#include <string>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/support/text.hpp"
#include "core/wire/protocol.hpp"
#include "shim/host/channel.hpp"
#include "shim/launcher/launcher.hpp"
#include "shim/standalone/standalone.hpp"

namespace ringfence {
namespace {

constexpr std::string_view kUsage =
    "Usage: ringfence-shim < CONFIG.json\n"
    "Runs one sandboxed command, described by a JSON object on stdin. See ringfence-shim(1).\n"
    "ringfence starts this program itself; to run commands by hand, see ringfence --help.\n";

int dispatch(std::span<char*> arguments) {
  if (arguments.empty()) return run_standalone();
  const std::string_view first = arguments[0];
  if (first == kLauncherArgument && arguments.size() == 2) {
    const auto greeted = send_packet(kChannelFd, encode_hello(kProtocolVersion));
    return greeted && to_number<int>(arguments[1]) == kProtocolVersion ? run_launcher() : 2;
  }
  if (first == "--version") {
    const std::string line = "ringfence-shim " RINGFENCE_VERSION " (protocol " +
                             std::to_string(kProtocolVersion) + ")\n";
    return write_all(STDOUT_FILENO, line) ? 0 : 1;
  }
  (void)write_all(first == "--help" ? STDOUT_FILENO : STDERR_FILENO, kUsage);
  return first == "--help" ? 0 : 2;
}

}  // namespace

// Skip exit handlers: they may be an embedding program's, whose files this process no longer sees.
void run_shim(std::span<char*> arguments) { _exit(dispatch(arguments)); }

}  // namespace ringfence
