#include "tools/input/numbering.hpp"

#include "core/support/text.hpp"

namespace ringfence {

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
  // A bad job must not take the key of a good one, or its record would pass for that one's.
  job.key = input.problem ? hash_text_wide("bad " + job_key(job)) : key_of(0);
  if ((is_position || input.problem) && !seen_.insert(job.key)) {
    const std::uint64_t repeat = ++repeats_[hash_text(job.key)];
    job.key = input.problem ? hash_text_wide(job.key + std::to_string(repeat)) : key_of(repeat);
  }
  job.id = id;
}

}  // namespace ringfence
