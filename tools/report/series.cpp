#include "tools/report/series.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/support/hash_set.hpp"
#include "tools/io/console.hpp"
#include "tools/results/rerun.hpp"

namespace ringfence {
namespace {

std::uint64_t hash_of_value(const std::optional<std::string>& value) {
  return value ? hash_text(*value) : 0;
}

std::uint64_t hash_of_cell(const Series& series, std::size_t input = SIZE_MAX) {
  std::string text = fmt::format("{} {} {}", series.tool, input, hash_text(series.job_template));
  for (const auto& [name, value] : series.labels) text += fmt::format(" {}", hash_of_value(value));
  for (const auto& [key, amount] : series.limits) text += fmt::format(" {}={}", key, amount);
  return hash_text(text);
}

struct LabelUse {
  std::uint64_t label = 0;
  std::uint64_t cell = 0;  ///< 0 stands for the whole study.
  std::uint64_t value = 0;

  bool operator==(const LabelUse&) const = default;
  bool operator<(const LabelUse& other) const {
    return std::tie(label, cell, value) < std::tie(other.label, other.cell, other.value);
  }
};

/// Visits each value that a label has in a cell, other than its first.
Status for_each_other_value(ExternalSort<LabelUse, std::less<>>& uses,
                            const std::function<void(const LabelUse&)>& visit) {
  std::optional<LabelUse> last;
  return uses.for_each([&](const LabelUse& use) -> Status {
    if (last && last->label == use.label && last->cell == use.cell && last != use) visit(use);
    last = use;
    return Ok{};
  });
}

/// Whether the job would have ended as it did under other limits. This is why --resume keeps a
/// success when a limit is raised.
bool would_end_alike(const Record& job, Limits others) {
  Limits own = limits_set_for(job);
  const auto memory = job.memory_peak_bytes ? job.memory_peak_bytes : job.max_rss_bytes;
  const std::array<std::pair<const char*, double>, 3> uses{
      {{"timeout", in_seconds(job.wall.value_or(Duration()))},
       {"cpu_time", cpu_seconds_of(job).value_or(0)},
       {"memory", static_cast<double>(memory.value_or(0))}}};
  for (const auto& [key, used] : uses) {
    const bool would_be_stopped = job.succeeded() && others.contains(key) && used > others.at(key);
    if (was_stopped_by(job, key) || would_be_stopped) continue;
    own.erase(key);
    others.erase(key);
  }
  return own == others;
}

/// The words of a template that some other template lacks, or else all of them.
std::string own_words_of(const Series& one, const std::vector<const Series*>& siblings) {
  std::vector<std::string> own;
  for (const std::string_view word : split(one.job_template, ' ')) {
    const auto lacks_it = [&](const Series* other) {
      return std::ranges::count(split(other->job_template, ' '), word) == 0;
    };
    if (std::ranges::any_of(siblings, lacks_it)) own.emplace_back(word);
  }
  return own.empty() ? one.job_template : join(own, " ");
}

}  // namespace

Error too_many_cells() {
  return bad_input("the table would have over 500,000 cells; use --csv without --across");
}

Result<SeriesFinder> SeriesFinder::survey(Results& results, LabelValues& tools,
                                          LabelValues& inputs) {
  SeriesFinder finder(tools, inputs);
  RF_CHECK(results.for_each([&](const Record& job) -> Status {
    RF_CHECK(inputs.add(job));
    const std::size_t tool = RF_TRY(tools.add(job));
    finder.templates_.resize(tools.values().size());
    if (auto& latest = finder.templates_[tool]; job.started_at >= latest.start && job.job_template)
      latest = {job.started_at, *job.job_template};
    return Ok{};
  }));
  std::vector<std::string> others = RF_TRY(results.label_names());
  for (const LabelValues* used : {&tools, &inputs}) {
    for (const std::string& name : used->names()) std::erase(others, name);
  }
  // Take one label at a time, since it may account for another, such as the name of a log.
  while (const auto label = RF_TRY(finder.label_that_varies(results, others))) {
    finder.labels_.push_back(*label);
    std::erase(others, *label);
  }
  RF_CHECK(finder.find_shared_limits(results));
  if (std::ranges::any_of(finder.limits_, [](const auto& each) { return each.second.differ; }))
    RF_CHECK(finder.check_shared_limits(results));
  return finder;
}

/// Of the labels that have two values within some cell, returns the one with the fewest values.
Result<std::optional<std::string>> SeriesFinder::label_that_varies(
    Results& results, const std::vector<std::string>& names) const {
  std::optional<std::string> chosen;
  if (names.empty()) return chosen;
  ExternalSort<LabelUse, std::less<>> uses;
  RF_CHECK(results.for_each([&](const Record& job) -> Status {
    const std::uint64_t cell = hash_of_cell(without_limits(job), inputs_->number_of(job)) | 1U;
    for (std::size_t label = 0; label < names.size(); ++label) {
      const std::uint64_t value = hash_of_value(label_of(job, names[label]));
      RF_CHECK(uses.add({label, cell, value}));
      RF_CHECK(uses.add({label, 0, value}));
    }
    return Ok{};
  }));
  std::vector<std::uint64_t> other_values(names.size());
  std::vector<bool> varies(names.size());
  RF_CHECK(for_each_other_value(uses, [&](const LabelUse& use) {
    if (use.cell == 0) ++other_values[use.label];
    if (use.cell != 0) varies[use.label] = true;
  }));
  std::uint64_t fewest = UINT64_MAX;
  for (std::size_t label = 0; label < names.size(); ++label) {
    if (!varies[label] || other_values[label] >= fewest) continue;
    fewest = other_values[label];
    chosen = names[label];
  }
  return chosen;
}

Series SeriesFinder::without_limits(const Record& job) const {
  Series series{tools_->number_of(job)};
  for (const std::string& name : labels_) series.labels[name] = label_of(job, name);
  series.job_template = job.job_template.value_or(templates_.at(series.tool).text);
  return series;
}

Status SeriesFinder::find_shared_limits(Results& results) {
  RF_CHECK(results.for_each([this](const Record& job) -> Status {
    SharedLimits& shared = limits_[hash_of_cell(without_limits(job))];
    if (limits_.size() > kMostSeries) return too_many_cells();
    if (!job.started_at) return Ok{};  // Its record lists no limits.
    Limits own = limits_set_for(job);
    shared.differ |= shared.latest_start && own != shared.limits;
    for (const auto& [key, amount] : own) {
      if (was_stopped_by(job, key)) shared.stopped_at[key] = amount;
    }
    if (job.started_at < shared.latest_start) return Ok{};
    shared.latest_start = job.started_at;
    shared.limits = std::move(own);
    return Ok{};
  }));
  for (auto& [hash, shared] : limits_) {
    for (const auto& [key, amount] : shared.stopped_at) shared.limits[key] = amount;
  }
  return Ok{};
}

/// Jobs with other limits stay together only if that made no difference, and they are on other
/// inputs. So a study whose timeout was raised before a resume is as if it had been run anew.
Status SeriesFinder::check_shared_limits(Results& results) {
  ExternalSort<LabelUse, std::less<>> uses;
  RF_CHECK(results.for_each([&](const Record& job) -> Status {
    if (!job.started_at) return Ok{};
    const std::uint64_t hash = hash_of_cell(without_limits(job));
    SharedLimits& shared = limits_[hash];
    shared.apply_to_all &= would_end_alike(job, shared.limits);
    return uses.add({hash, inputs_->number_of(job), hash_of_cell({.limits = limits_set_for(job)})});
  }));
  return for_each_other_value(
      uses, [this](const LabelUse& use) { limits_[use.label].apply_to_all = false; });
}

/// A batch has one job at each position. If a cell has two from the same position, the batch was
/// changed and resumed, and they are no repeats.
Series SeriesFinder::series_of(const Record& job) {
  Series series = without_limits(job);
  const SharedLimits& shared = limits_[hash_of_cell(series)];
  series.limits = shared.apply_to_all || !job.started_at ? shared.limits : limits_set_for(job);
  if (std::exchange(position_, job.seq) != job.seq) runs_.clear();
  auto& runs = runs_[hash_of_cell(series, inputs_->number_of(job))];
  const std::uint64_t work = hash_text(job.identity.value_or(command_line(job.argv, job.shell)));
  series.run = runs.emplace(work, runs.size() + 1).first->second;
  return series;
}

std::string distinction_of(const Series& one, const std::vector<const Series*>& siblings) {
  const auto varies = [&](const auto& part_of) {
    return std::ranges::any_of(
        siblings, [&](const Series* other) { return part_of(*other) != part_of(one); });
  };
  std::vector<std::string> parts;
  for (const auto& label : one.labels) {
    if (varies([&](const Series& each) { return each.labels.at(label.first); }))
      parts.push_back(label.first + '=' + label.second.value_or("(none)"));
  }
  if (varies([](const Series& each) { return std::string_view(each.job_template); }))
    parts.push_back(own_words_of(one, siblings));
  std::set<std::string> keys;
  for (const Series* each : siblings) {
    for (const auto& [key, amount] : each->limits) keys.insert(key);
  }
  for (const std::string& key : keys) {
    const auto shown = [&](const Series& each) {
      return each.limits.contains(key) ? describe_limit(key, each.limits.at(key)) : "none";
    };
    if (varies(shown)) parts.push_back(key + '=' + shown(one));
  }
  if (varies([](const Series& each) { return each.run; }))
    parts.push_back("run " + std::to_string(one.run));
  return join(parts, ", ");
}

}  // namespace ringfence
