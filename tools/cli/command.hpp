// tools/cli holds what the subcommands of `ringfence` share on the command line. Each subcommand is
// a `Command`, listed in `kCommands` below. It describes its options once, as a `Usage`, which
// drives the parser (arguments.hpp) and the help, man pages and shell completion (help.hpp). The
// options for jobs and their sandboxes are in sandbox_flags.hpp.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "tools/cli/arguments.hpp"

namespace ringfence {

inline constexpr int kOwnFailure = 125;

/// How the process should exit after it has cleaned up.
struct Ending {
  int status = 0;
  int signal = 0;  ///< If not 0, the process kills itself with this signal instead.
};

class Command {
 public:
  virtual ~Command() = default;
  /// The returned flags store their values in this object, so it must outlive them.
  virtual Usage usage() = 0;
  virtual Result<Ending> run(const Arguments& arguments) = 0;
};

std::unique_ptr<Command> make_run();
std::unique_ptr<Command> make_batch();
std::unique_ptr<Command> make_serve();
std::unique_ptr<Command> make_ctl();
std::unique_ptr<Command> make_bench();
std::unique_ptr<Command> make_report();
std::unique_ptr<Command> make_merge();
std::unique_ptr<Command> make_slurm();
std::unique_ptr<Command> make_layer();
std::unique_ptr<Command> make_doctor();
/// For the Python package, and so not among `kCommands`.
std::unique_ptr<Command> make_journal();

struct CommandEntry {
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Command> (*make)();
};

inline constexpr std::array<CommandEntry, 10> kCommands{{
    {"run", "run one command in a sandbox", make_run},
    {"batch", "run many commands, each in its own sandbox", make_batch},
    {"serve", "run a server that takes jobs from other programs", make_serve},
    {"ctl", "list and cancel a server's jobs, show its figures, or shut it down", make_ctl},
    {"bench", "compare the speed of commands", make_bench},
    {"report", "summarise results files", make_report},
    {"merge", "join results files into one record per job", make_merge},
    {"slurm", "run a batch as a Slurm job array", make_slurm},
    {"layer", "build a directory of inputs for --layer from a list of files", make_layer},
    {"doctor", "show what works on this host, and how to fix what does not", make_doctor},
}};

}  // namespace ringfence
