#include "tools/input/job_identity.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <vector>

#include "core/os/built_layer.hpp"
#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/hash_set.hpp"
#include "core/support/text.hpp"
#include "tools/input/written_paths.hpp"

namespace ringfence {
namespace {

/// The real paths of the job's cwd, root, mounts, layers and overlays, since a symlink may be
/// repointed.
std::vector<std::string> real_places(const Job& job) {
  std::vector<std::string> places{job.cwd, job.root};
  for (const Mount& mount : job.mount) places.push_back(mount.from);
  for (const Layer& layer : job.layer) places.push_back(layer.from);
  places.insert(places.end(), job.overlay.begin(), job.overlay.end());
  std::erase(places, "");
  for (std::string& place : places) place = resolved_path(place);
  return places;
}

/// Empty if the file cannot be read, for which the job will fail to start.
std::string hash_of_file(const std::string& path) {
  std::string hash;
  const auto file = is_special_file(path) ? Fd() : open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  std::string piece(64U << 10U, '\0');
  for (ssize_t count = 0; file && (count = read(file->get(), piece.data(), piece.size())) > 0;)
    hash = hash_text_wide(hash.append(piece, 0, static_cast<std::size_t>(count)));
  return hash;
}

bool reads_its_position(const Job& job) {
  const auto names_it = [](const std::string& text) {
    return text.find("PARALLEL_SEQ") != std::string::npos;
  };
  return job.shell ? names_it(*job.shell) : std::ranges::any_of(job.argv, names_it);
}

}  // namespace

std::string identity_of_work(const InputJob& input, const Job& defaults,
                             const std::string& directory) {
  const Job& job = input.job;
  std::string bytes;
  // An absent part adds no bytes, so a new kind of part does not change the hashes of old jobs.
  const auto add = [&](char letter, std::span<const std::string> texts) {
    for (const std::string& text : texts)
      (bytes += letter + std::to_string(text.size()) + ':') += text;
  };
  add('k', std::array{job.key, directory, job.root, job.user, job.hostname});
  // A sheet's cells are left out: they are labels, which the key already covers.
  if (input.binding && input.binding->items != input.binding->cells) add('i', input.binding->items);
  for (const Mount& mount : job.mount)
    add('m', std::array{mount.from, mount.to, std::to_string(static_cast<int>(mount.access))});
  for (const Layer& layer : job.layer) add('y', std::array{layer.from, layer.to});
  for (const std::string& place : real_places(job)) {
    add('p', std::array{place});
    if (const auto version = layer_version_at(place); !version.empty())
      add('w', std::array{version});
  }
  add('c', job.collect);
  for (const int code : std::set(job.success.begin(), job.success.end()))
    add('x', std::array{std::to_string(code)});
  if (job.expect) add('q', std::array{*job.expect});
  if (!job.expect_file.empty()) add('f', std::array{hash_of_file(job.expect_file)});
  // An answer is right only for its question.
  if ((job.expect || !job.expect_file.empty()) && !job.stdin_file.empty())
    add('d', std::array{hash_of_file(job.stdin_file)});
  if (!job.auto_env) add('a', std::array{std::string()});
  if (job.kill_leftovers) add('l', std::array{std::string()});
  if (reads_its_position(job)) add('s', std::array{std::to_string(job.seq)});
  for (const auto& [name, value] : job.env) {
    if (const auto passed = value ? std::nullopt : environment_variable(name.c_str()))
      add('v', std::array{name, *passed});
  }
  // A template's grants all come from options, and its items already cover what varies in them.
  if (input.binding) return hash_text_wide(bytes);
  const auto add_if_own = [&](char letter, auto own, auto usual) {
    if (own != usual) add(letter, std::array{std::to_string(static_cast<int>(own))});
  };
  add_if_own('n', job.net.value_or(Network::none), defaults.net.value_or(Network::none));
  add_if_own('r', job.read_cwd, defaults.read_cwd);
  add_if_own('t', job.tools, defaults.tools);
  add_if_own('e', job.inherit_env, defaults.inherit_env);
  add_if_own('o', job.loopback, defaults.loopback);
  add_if_own('u', job.all_sockets, defaults.all_sockets);
  char letter = 'A';
  for (const auto list : {&Job::read, &Job::write, &Job::mkdir, &Job::hide, &Job::allow, &Job::deny,
                          &Job::allow_private}) {
    const std::span<const std::string> all = job.*list;
    add(letter++, all.subspan(std::min(all.size(), (defaults.*list).size())));
  }
  return hash_text_wide(bytes);
}

bool Numbering::claim(const std::string& id, bool is_position) {
  if (is_position) {
    position_is_id_.back() = true;
    return !ids_.contains(id);
  }
  const auto position = id.starts_with('0') ? std::nullopt : to_number<std::size_t>(id);
  if (position && *position < position_is_id_.size() && position_is_id_[*position]) return false;
  return ids_.insert(id);
}

void Numbering::assign(InputJob& input) {
  Job& job = input.job;
  job.seq = position_is_id_.size();
  position_is_id_.push_back(false);
  const bool is_position = job.id.empty();
  input.has_own_id = !is_position;
  const std::string id = is_position ? std::to_string(job.seq) : job.id;
  if (!claim(id, is_position) && !input.problem) {
    input.problem = bad_input(
        "the id " + quote(id) + " is used twice" +
        (to_number<std::size_t>(id) ? " (a job without an id has its position as one)" : "") +
        "; give each job its own");
  }
  const auto key_of = [&job, mounted_items = std::exchange(job.key, {})](std::uint64_t repeat) {
    return mounted_items.empty() ? job_key(job, repeat)
                                 : hash_text_wide(job_key(job, repeat) + mounted_items);
  };
  // An invalid job must not get a valid job's key, or --resume would confuse their records.
  job.key = input.problem ? hash_text_wide("bad " + job_key(job)) : key_of(0);
  if ((is_position || input.problem) && !seen_.insert(job.key)) {
    const std::uint64_t repeat = ++repeats_[hash_text(job.key)];
    job.key = input.problem ? hash_text_wide(job.key + std::to_string(repeat)) : key_of(repeat);
  }
  job.id = id;
}

}  // namespace ringfence
