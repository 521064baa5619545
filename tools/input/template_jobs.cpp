// The source that makes jobs from a template and its items.
#include <algorithm>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/input/job_source.hpp"

namespace ringfence {
namespace {

/// A template with up to this many jobs is always checked in full before it runs.
constexpr std::uint64_t kSmallProduct = 10'000;

/// The bytes that one more set adds to the command. "--pointer" has the size of the pointer and the
/// NUL that each argument costs.
std::size_t cost_in_command(const JobTemplate& pattern, Binding set) {
  const auto size_with = [&](const Binding& binding) {
    const auto job = pattern.expand(binding);
    if (!job) return std::size_t{0};
    return job->shell ? job->shell->size() : join(job->argv, "--pointer").size();
  };
  set.set_size = set.items.size();
  const std::size_t once = size_with(set);
  const std::vector<std::string> items = set.items;
  set.items.insert(set.items.end(), items.begin(), items.end());
  // Leave spare room, since the names ringfence_item1, ringfence_item2 and so on get longer.
  constexpr std::size_t kSpare = 8;
  return std::max(size_with(set), once) - once + kSpare * items.size();
}

class TemplateJobs final : public JobSource {
 public:
  TemplateJobs(const JobTemplate& pattern, NextBinding next, const ItemLists& lists,
               Bundling bundling)
      : pattern_(pattern), next_(std::move(next)), lists_(lists), bundling_(std::move(bundling)) {
    bundling_.cost = [&pattern](const Binding& set) { return cost_in_command(pattern, set); };
    if (bundling_.most || bundling_.slots > 0) next_ = in_bundles(std::move(next_), bundling_);
  }

  Result<std::optional<InputJob>> next() override {
    auto binding = RF_TRY(next_());
    if (!binding) return std::optional<InputJob>();
    binding->seq = ++made_;
    return std::optional(input_from(pattern_, std::move(*binding)));
  }

  /// A large product under -X counts as a stream, since only making its jobs can count them.
  bool is_finite() const override {
    return !lists_.groups.empty() && (bundling_.slots == 0 || !is_large());
  }

  std::optional<Overview> overview() const override {
    if (!is_large()) return std::nullopt;
    const std::uint64_t sets = std::max<std::uint64_t>(bundling_.most.value_or(1), 1);
    return Overview{(Product(lists_).size() - 1) / sets + 1, kSmallProduct, problem_of_an_item()};
  }

 private:
  bool is_large() const {
    std::uint64_t rows = 0;
    for (const LinkedLists& group : lists_.groups) rows += group[0].size();
    return Product(lists_).size() > std::max(rows, kSmallProduct);
  }

  std::optional<Error> problem_of_an_item() const {
    const NextBinding next = Product(lists_).each_row_once();
    while (auto binding = *next()) {
      binding->seq = 1;
      const InputJob input = input_from(pattern_, std::move(*binding));
      if (input.has_bad_input()) return within(input.place, *input.problem);
    }
    return std::nullopt;
  }

  const JobTemplate& pattern_;
  NextBinding next_;
  const ItemLists& lists_;
  Bundling bundling_;
  std::uint64_t made_ = 0;
};

}  // namespace

InputJob input_from(const JobTemplate& pattern, Binding binding) {
  InputJob input;
  input.place = (binding.cells.empty() ? "item " : "row ") + quote(binding.text());
  if (auto job = pattern.expand(binding)) {
    input.job = std::move(*job);
  } else {
    input.problem = job.error();
    input.job.argv = binding.items;
    input.job.id = pattern.id_for(binding);
  }
  if (const Status sound = pattern.check_paths(binding); !sound) input.problem = sound.error();
  input.binding = std::move(binding);
  return input;
}

Result<std::unique_ptr<JobSource>> open_template(const JobTemplate& pattern, const ItemLists& lists,
                                                 Bundling bundling, char delimiter, int stop_fd) {
  NextBinding next =
      RF_TRY(lists.groups.empty() ? items_on_stdin(delimiter, blanks_for(bundling.most), stop_fd)
                                  : Product(lists).in_order());
  return std::unique_ptr<JobSource>(
      std::make_unique<TemplateJobs>(pattern, std::move(next), lists, std::move(bundling)));
}

}  // namespace ringfence
