#include "tools/slurm/run_directory.hpp"

#include <fmt/format.h>
#include <sys/file.h>

#include <filesystem>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/json_reader.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/try.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

constexpr int kStateVersion = 1;

Result<std::string> next_block(int fd) {
  std::string block(1U << 20U, '\0');
  const ssize_t size = read(fd, block.data(), block.size());
  RF_CHECK(checked(size, Stage::input, "read the input"));
  block.resize(static_cast<std::size_t>(size));
  return block;
}

Result<bool> have_same_bytes(const std::string& one, const std::string& other) {
  const Fd first = RF_TRY(open_at(AT_FDCWD, one, O_RDONLY));
  const Fd second = RF_TRY(open_at(AT_FDCWD, other, O_RDONLY));
  while (true) {
    const std::string block = RF_TRY(next_block(first.get()));
    if (block != RF_TRY(next_block(second.get()))) return false;
    if (block.empty()) return true;
  }
}

/// Paths and options are stored as base64, since a JSON string cannot hold arbitrary bytes.
std::string decoded(JsonValue value) {
  return from_base64(value.string().value_or("")).value_or("");
}

}  // namespace

Result<RunDirectory> RunDirectory::open(const std::string& path, bool create) {
  std::error_code problem;
  if (create) std::filesystem::create_directories(path, problem);
  if (problem) return os_error(Stage::slurm, "make the directory", path, problem.value());
  RunDirectory directory;
  directory.path_ = RF_TRY(real_path(path));
  return directory;
}

Result<Fd> RunDirectory::lock() const {
  Fd file = RF_TRY(open_at(AT_FDCWD, path_ + "/lock", O_WRONLY | O_CREAT));
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return file;
  return bad_input("another ringfence is submitting from " + quote(path_) +
                   "; try again in a moment");
}

Result<std::optional<RunDirectory::State>> RunDirectory::load() const {
  const std::string file = path_ + "/state.json";
  const auto text = read_file(AT_FDCWD, file);
  if (!text && text.error().code == ENOENT) return std::optional<State>();
  if (!text) return text.error();
  JsonReader reader;
  const auto object = reader.parse_object(*text);
  if (!object || (*object)["v"].integer() != kStateVersion || (*object)["shards"].integer() < 1 ||
      !(*object)["array"].string()) {
    return bad_input(quote(file) + " is damaged, or from a newer ringfence; use another --dir");
  }
  State state{static_cast<std::uint64_t>(*(*object)["shards"].integer()),
              decoded((*object)["directory_base64"]),
              std::string(*(*object)["array"].string()),
              {}};
  for (const JsonValue word : (*object)["arguments_base64"].items())
    state.arguments.push_back(decoded(word));
  return std::optional(std::move(state));
}

Status RunDirectory::save(const State& state) const {
  JsonWriter json;
  json.open('{')
      .field("v", kStateVersion)
      .field("shards", state.shards)
      .field("array", state.array);
  json.field("directory_base64", to_base64(state.directory)).key("arguments_base64").open('[');
  for (const std::string& word : state.arguments) json.value(to_base64(word));
  return save_file(path_ + "/state.json", json.close(']').close('}').take() + '\n');
}

Result<Replacement> RunDirectory::draft_input(const std::string& input) const {
  const Fd source = RF_TRY(input == "-" ? checked_fd(dup(STDIN_FILENO), Stage::input, "read stdin")
                                        : open_at(AT_FDCWD, input, O_RDONLY));
  if (struct stat status{}; fstat(source.get(), &status) == 0 && S_ISCHR(status.st_mode) &&
                            isatty(source.get()) == 0 &&
                            !is_same_file(source.get(), std::string("/dev/null"))) {
    return bad_input(quote(input) + " is a device, and may have no end; name a file of jobs");
  }
  Replacement draft = RF_TRY(Replacement::begin(jobs(), Replacement::Writers::one));
  if (auto copied = copy_all(source.get(), draft.fd()); !copied) {
    return within("cannot copy " + quote(input) + " to " + quote(path_), copied.error());
  }
  RF_CHECK(checked(fsync(draft.fd()), Stage::slurm, "write", jobs()));
  return draft;
}

Result<Replacement> RunDirectory::draft_holding(std::string_view bytes) const {
  Replacement draft = RF_TRY(Replacement::begin(jobs(), Replacement::Writers::one));
  if (const Status written = write_all(draft.fd(), bytes); !written)
    return os_error(Stage::slurm, "write", jobs(), written.error().code);
  RF_CHECK(checked(fsync(draft.fd()), Stage::slurm, "write", jobs()));
  return draft;
}

Status RunDirectory::adopt_input(Replacement draft, bool must_match) const {
  if (!must_match) return draft.commit();
  if (RF_TRY(have_same_bytes(draft.draft_path(), jobs()))) return Ok{};
  return bad_input(quote(path_) +
                   " holds a run of other jobs; use a new --dir, or leave the file "
                   "out to go on with that run");
}

Status RunDirectory::write_script(const State& state, const Words& batch_arguments) const {
  const std::string program = RF_TRY(read_link(AT_FDCWD, "/proc/self/exe"));
  // sbatch looks for #SBATCH lines before the first command, so no text from the user may go there.
  return save_file(script(), fmt::format(R"sh(#!/bin/sh
ringfence_shard=$SLURM_ARRAY_TASK_ID
ringfence_run={run_directory}
cd {cwd} || exit 125
exec {program} batch --jobs "${{SLURM_CPUS_PER_TASK:-${{SLURM_CPUS_ON_NODE:-1}}}}" \
  --shard "$ringfence_shard/{shards}" --results "$ringfence_run/shard-$ringfence_shard.jsonl" \
  --resume --hold-results 250ms {arguments} "$ringfence_run/jobs" \
  >> "$ringfence_run/shard-$ringfence_shard.out"
)sh",
                                         fmt::arg("run_directory", shell_quote(path_)),
                                         fmt::arg("cwd", shell_quote(state.directory)),
                                         fmt::arg("program", shell_quote(program)),
                                         fmt::arg("shards", state.shards),
                                         fmt::arg("arguments", shell_join(batch_arguments))));
}

std::string RunDirectory::shard_file(std::uint64_t shard, std::string_view extension) const {
  return fmt::format("{}/shard-{}.{}", path_, shard, extension);
}

Result<std::string> RunDirectory::log_pattern() const {
  std::string pattern;
  for (const char letter : path_) {
    if (letter == '\\')
      return bad_input("sbatch cannot name logs in a path with a backslash; use another --dir");
    pattern.append(letter == '%' ? 2 : 1, letter);
  }
  return pattern + "/shard-%a.log";
}

Words RunDirectory::existing_shard_results(std::uint64_t shards) const {
  Words paths;
  for (std::uint64_t shard = 1; shard <= shards; ++shard) {
    if (std::string file = shard_file(shard, "jsonl"); access(file.c_str(), F_OK) == 0) {
      paths.push_back(std::move(file));
    }
  }
  return paths;
}

}  // namespace ringfence
