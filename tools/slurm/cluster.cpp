#include "tools/slurm/cluster.hpp"

#include <algorithm>
#include <array>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/io/subprocess.hpp"

namespace ringfence {
namespace {

constexpr std::array<std::string_view, 9> kEndStates{"BOOT_FAIL",     "CANCELLED", "COMPLETED",
                                                     "DEADLINE",      "FAILED",    "NODE_FAIL",
                                                     "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"};

Result<Finished> run_slurm(const Words& argv) {
  // The user's defaults in these variables could hide our array from squeue, or make sbatch wait.
  auto finished = run_helper(argv, {"SQUEUE_", "SCANCEL_", "SBATCH_WAIT="});
  if (finished || finished.error().code != ENOENT) return finished;
  return Fault{Stage::slurm, ENOENT,
               "cannot find " + argv[0] + "; run this where Slurm's commands are on PATH"};
}

/// Appends the arguments that select job `id`, which is "123", or "123;NAME" on another cluster.
Words addressing(Words argv, const std::string& id, const std::string& job_prefix) {
  const auto parts = split(id, ';');
  if (parts.size() > 1) argv.push_back("--clusters=" + std::string(parts[1]));
  argv.push_back(job_prefix + std::string(parts[0]));
  return argv;
}

/// Looks for our array after sbatch timed out, since a slow controller may still have accepted it.
Result<std::string> await_array(const std::string& script) {
  using namespace std::chrono_literals;
  const auto end = clock_now() + 2min;
  for (int answers = 0; answers < 3 && clock_now() < end; wait_for({}, 1s)) {
    const auto found = find_array(script);
    if (found && *found) return **found;
    if (found) ++answers;
  }
  return Fault{Stage::slurm, ETIMEDOUT,
               "sbatch timed out, and its job array has not appeared; run the same command again, "
               "which looks for it first"};
}

}  // namespace

bool TaskState::has_ended() const {
  return std::ranges::find(kEndStates, state) != kEndStates.end();
}

bool TaskState::is_held() const {
  if (state.ends_with("_HOLD") || state == "SPECIAL_EXIT" || state == "SUSPENDED" ||
      state == "STOPPED")
    return true;
  return state == "PENDING" &&
         (reason.starts_with("JobHeld") || reason.find("held") != std::string::npos ||
          reason.starts_with("Partition") || reason.ends_with("NeverSatisfied"));
}

Result<std::optional<std::string>> find_array(const std::string& script) {
  const Finished finished = RF_TRY(run_slurm(
      {"squeue", "--noheader", "--all", "--user=" + std::to_string(geteuid()), "--format=%F %o"}));
  if (finished.status != 0) return Fault{Stage::slurm, EAGAIN, std::string(trim(finished.err))};
  const std::size_t end = finished.out.find(' ' + script + '\n');
  if (end == std::string::npos) return std::optional<std::string>();
  const std::size_t start = finished.out.rfind('\n', end) + 1;
  return std::optional(finished.out.substr(start, end - start));
}

Result<std::string> submit_array(const Words& sbatch_arguments) {
  Words argv{"sbatch", "--parsable"};
  argv.insert(argv.end(), sbatch_arguments.begin(), sbatch_arguments.end());
  const Finished finished = RF_TRY(run_slurm(argv));
  (void)write_all(STDERR_FILENO, finished.err);
  // A site's submit filter may print lines of its own first.
  const auto lines = split(finished.out, '\n');
  const std::string_view id = lines.empty() ? "" : trim(lines.back());
  if (finished.status == 0 && to_number<std::uint64_t>(id.substr(0, id.find(';'))))
    return std::string(id);
  (void)write_all(STDERR_FILENO, finished.out);
  if (finished.err.find("timed out") != std::string::npos)
    return await_array(sbatch_arguments.back());
  std::string message = "sbatch did not submit the job array";
  if (finished.err.find("Invalid job array") != std::string::npos) {
    message += "; --shards must be below MaxArraySize, which scontrol show config gives";
  }
  return Fault{Stage::slurm, 0, message};
}

Result<ArrayState> query_array(const std::string& id) {
  const Finished finished = RF_TRY(run_slurm(
      addressing({"squeue", "--noheader", "--array", "--all", "--states=all",
                  "--Format=ArrayTaskID:0|,State:0|,RestartCnt:0|,NodeList:0 |,Reason:0 "},
                 id, "--jobs=")));
  ArrayState array;
  if (finished.status != 0) {
    if (finished.err.find("Invalid job id") != std::string::npos) return array;
    return Fault{Stage::slurm, EAGAIN, std::string(trim(finished.err))};
  }
  for (const std::string_view line : split(finished.out, '\n')) {
    const auto fields = split(line, '|');
    const auto shard =
        fields.size() == 5 ? to_number<std::uint64_t>(trim(fields[0])) : std::nullopt;
    if (!shard) continue;
    array[*shard] = {std::string(trim(fields[1])), std::string(trim(fields[3])),
                     std::string(trim(fields[4])),
                     to_number<unsigned>(trim(fields[2])).value_or(0)};
  }
  return array;
}

Status cancel_array(const std::string& id) {
  const Finished finished = RF_TRY(run_slurm(addressing({"scancel"}, id, "")));
  (void)write_all(STDERR_FILENO, finished.err);
  if (finished.status == 0) return Ok{};
  return Fault{Stage::slurm, 0, "scancel failed, so job array " + id + " may still be running"};
}

}  // namespace ringfence
