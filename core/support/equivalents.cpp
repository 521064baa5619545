#include "core/support/equivalents.hpp"

#include <array>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

struct Equivalent {
  std::string_view names;
  std::string_view advice;
};

constexpr auto kOptionEquivalents = std::to_array<Equivalent>({
    {"joblog", "batch --results FILE keeps a record of each job"},
    {"eta bar progress", "batch shows its progress by itself, on a terminal"},
    {"max-procs parallel -P", "batch -j N runs N at once"},
    {"memfree", "use --memory with batch --memory-budget"},
    {"workdir wd chdir", "use --cwd DIR"},
    {"sshlogin sshloginfile slf", "it is not supported; ringfence slurm spreads a batch"},
    {"arg-file -a", "put :::: FILE after the command"},
    {"ungroup lb -u", "batch --line-buffer prints lines as they come"},
    {"tagstring", "use batch --tag with --id"},
    {"retry-failed", "use batch --resume-failed"},
    {"halt-on-error", "use batch --halt"},
    {"header csv", "use batch --sheet FILE"},
    {"link xapply", "put :::+ before each list that goes with the one before it"},
    {"pipepart pipe-part", "use batch --pipe, with the file as stdin"},
    {"max-replace-args max-lines -N -L", "use batch -n N"},
    {"-m", "use batch -X"},
    {"shuf load nice", "it is not supported; see from-parallel.md in the manual"},
    {"will-cite no-notice no-run-if-empty unshare-all unshare-net die-with-parent rm",
     "it is not needed here; leave it out"},
    {"ro-bind", "use --read PATH, or --mount FROM:TO"},
    {"bind volume", "use --write PATH, or --mount FROM:TO:write"},
    {"tmpfs", "use --mount TO:scratch"},
    {"setenv", "use --env NAME=VALUE"},
    {"share-net network", "use --net host"},
    {"files", "it has no option; give it in a JSON job, or use --mount"},
});

constexpr auto kKeyEquivalents = std::to_array<Equivalent>({
    {"cmd command args arguments run", "did you mean 'argv' or 'shell'?"},
    {"deps depends depends_on dependencies after requires",
     "dependencies are not supported; leave the order to make or ninja"},
    {"name", "use 'id'"},
    {"environment", "use 'env'"},
    {"dir directory workdir working_dir", "use 'cwd'"},
    {"input", "use 'stdin', or 'read' for files"},
    {"inputs srcs", "use 'read'"},
    {"output outputs outs", "use 'produce'"},
    {"image", "unpack it into a directory, and use 'root'"},
    {"retries retry", "use batch --retries N, which applies to all jobs"},
});

std::optional<std::string_view> advice_in(std::span<const Equivalent> table,
                                          std::string_view name) {
  for (const Equivalent& row : table) {
    if (is_among(name, row.names)) return row.advice;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> advice_on_option(std::string_view name) {
  return advice_in(kOptionEquivalents, name);
}

std::optional<std::string_view> advice_on_key(std::string_view name) {
  return advice_in(kKeyEquivalents, name);
}

}  // namespace ringfence
