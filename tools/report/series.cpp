#include "tools/report/series.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/support/hash_set.hpp"
#include "tools/io/console.hpp"
#include "tools/results/rerun.hpp"

namespace ringfence {
namespace {

std::uint64_t hash_of(const std::optional<std::string>& value) {
  return value ? hash_text(*value) : 0;
}

std::uint64_t hash_of(const Series& series) {
  std::string text =
      fmt::format("{} {} {}", series.tool, hash_text(series.job_template), series.run);
  for (const auto& [name, value] : series.labels) text += fmt::format(" {}", hash_of(value));
  for (const auto& [key, amount] : series.limits) text += fmt::format(" {}={}", key, amount);
  return hash_text(text);
}

std::uint64_t hash_of_all(std::initializer_list<std::uint64_t> numbers) {
  return hash_text(fmt::format("{}", fmt::join(numbers.begin(), numbers.end(), " ")));
}

/// The records of a server and of older releases name no batch, and count as one.
Timestamp batch_of(const Record& job) { return job.batch_started_at.value_or(Timestamp()); }

/// A value that one job has, among the jobs of some group.
struct GroupValue {
  auto place() const { return std::tie(subject, group); }
  bool operator<(const GroupValue& other) const {
    return std::tuple(place(), batch, value) < std::tuple(other.place(), other.batch, other.value);
  }

  std::uint64_t subject = 0;  ///< What the caller wants to learn about.
  std::uint64_t group = 0;
  std::uint64_t value = 0;
  Timestamp batch{};
};

/// Finds the groups whose jobs have several values. It sorts on disk, since there can be any
/// number.
class GroupValues {
 public:
  Status add(const GroupValue& value) { return values_.add(value); }

  /// Calls `visit` with each value that differs from the one before it in its group, and that one.
  Status for_each_change(const std::function<void(const GroupValue&, const GroupValue&)>& visit) {
    std::optional<GroupValue> last;
    return values_.for_each([&](const GroupValue& next) -> Status {
      if (last && last->place() == next.place() && last->value != next.value) visit(next, *last);
      last = next;
      return Ok{};
    });
  }

 private:
  ExternalSort<GroupValue, std::less<>> values_;
};

/// Among which jobs a label's values are compared.
enum LabelScope : std::uint8_t { in_study, in_cell, in_batch, in_cell_and_batch, kLabelScopes };

/// Only the limits on time and memory can be told to have made no difference.
bool has_same_result_under(const Record& job, Limits others) {
  Limits own = limits_set_for(job);
  const std::array<std::pair<const char*, double>, 3> uses{
      {{"timeout", in_seconds(job.wall.value_or(Duration()))},
       {"cpu_time", cpu_seconds_of(job).value_or(0)},
       {"memory", static_cast<double>(most_memory_needed(job).value_or(0))}}};
  for (const auto& [key, used] : uses) {
    const bool would_be_stopped = job.succeeded() && others.contains(key) && used > others.at(key);
    if (was_stopped_by(job, key) || would_be_stopped) continue;
    own.erase(key);
    others.erase(key);
  }
  return own == others;
}

void raise_to(Limits& limits, const std::string& key, double amount) {
  limits[key] = std::max(limits[key], amount);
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
  while (const auto label = RF_TRY(finder.find_parameter(results, others))) {
    finder.parameters_.push_back(*label);
    std::erase(others, *label);
  }
  RF_CHECK(finder.find_runs(results));
  RF_CHECK(finder.find_shared_limits(results));
  if (std::ranges::any_of(finder.limits_, [](const auto& each) { return each.second.differ; }))
    RF_CHECK(finder.check_shared_limits(results));
  return finder;
}

Series SeriesFinder::by_labels(const Record& job) const {
  Series series{tools_->number_of(job)};
  series.job_template = job.job_template.value_or(templates_.at(series.tool).text);
  for (const std::string& name : parameters_) series.labels[name] = label_of(job, name);
  return series;
}

/// A label is a parameter if one batch ran an input with several of its values, or if each batch
/// had one value for all inputs and these differ. Returns the parameter with the fewest values.
Result<std::optional<std::string>> SeriesFinder::find_parameter(
    Results& results, const std::vector<std::string>& names) const {
  std::optional<std::string> chosen;
  if (names.empty()) return chosen;
  GroupValues values;
  RF_CHECK(results.for_each([&](const Record& job) -> Status {
    const std::uint64_t series = hash_of(by_labels(job));
    const std::uint64_t input = inputs_->number_of(job);
    const auto batch = static_cast<std::uint64_t>(batch_of(job).time_since_epoch().count());
    const std::array<std::uint64_t, kLabelScopes> groups{0, hash_of_all({series, input}),
                                                         hash_of_all({series, batch}),
                                                         hash_of_all({series, input, batch})};
    for (std::size_t label = 0; label < names.size(); ++label) {
      const std::uint64_t value = hash_of(label_of(job, names[label]));
      for (std::size_t scope = 0; scope < kLabelScopes; ++scope)
        RF_CHECK(values.add({label * kLabelScopes + scope, groups.at(scope), value}));
    }
    return Ok{};
  }));
  std::vector<std::array<std::uint64_t, kLabelScopes>> changes(names.size());
  RF_CHECK(values.for_each_change([&](const GroupValue& next, const GroupValue& /*last*/) {
    ++changes[next.subject / kLabelScopes].at(next.subject % kLabelScopes);
  }));
  std::uint64_t fewest = UINT64_MAX;
  for (std::size_t label = 0; label < names.size(); ++label) {
    const auto& count = changes[label];
    const bool is_parameter =
        count[in_cell_and_batch] > 0 || (count[in_cell] > 0 && count[in_batch] == 0);
    if (!is_parameter || count[in_study] >= fewest) continue;
    fewest = count[in_study];
    chosen = names[label];
  }
  return chosen;
}

/// A later batch replaced a job if it ran other work on the same input from the same position. If
/// the jobs have moved, it is enough that it ran that input with another command or other labels.
/// All the jobs of that batch then belong to a new run.
Status SeriesFinder::find_runs(Results& results) {
  GroupValues at_position;
  GroupValues in_cell_at_position;
  GroupValues commands;
  RF_CHECK(results.for_each([&](const Record& job) -> Status {
    const std::uint64_t series = hash_of(by_labels(job));
    const std::uint64_t input = inputs_->number_of(job);
    std::uint64_t command = hash_text(command_line(job.argv, job.shell));
    for (const auto& [name, value] : job.labels)
      command = hash_of_all({command, hash_text(name), hash_text(value)});
    const std::uint64_t work = job.identity ? hash_of(job.identity) : command;
    RF_CHECK(at_position.add({0, job.seq, work, batch_of(job)}));
    RF_CHECK(in_cell_at_position.add({series, hash_of_all({input, job.seq}), work, batch_of(job)}));
    return commands.add({series, input, command, batch_of(job)});
  }));
  // The other batches only went on with, or added to, those before them.
  std::set<Timestamp> changed_batches;
  RF_CHECK(at_position.for_each_change([&](const GroupValue& later, const GroupValue& /*earlier*/) {
    changed_batches.insert(later.batch);
  }));
  std::set<std::tuple<std::uint64_t, Timestamp, Timestamp>> replacements;
  const auto note = [&](const GroupValue& later, const GroupValue& earlier) {
    if (later.batch != earlier.batch && changed_batches.contains(later.batch))
      replacements.emplace(later.subject, later.batch, earlier.batch);
  };
  RF_CHECK(commands.for_each_change(note));
  RF_CHECK(
      in_cell_at_position.for_each_change([&](const GroupValue& later, const GroupValue& earlier) {
        has_doubtful_repeats_ |= later.batch == earlier.batch;
        note(later, earlier);
      }));
  for (const auto& [series, later, earlier] : replacements) {
    std::vector<Timestamp>& starts = run_starts_[series];
    if (starts.empty() || earlier >= starts.back()) starts.push_back(later);
  }
  return Ok{};
}

Series SeriesFinder::by_labels_and_run(const Record& job) const {
  Series series = by_labels(job);
  if (const auto found = run_starts_.find(hash_of(series)); found != run_starts_.end()) {
    const std::vector<Timestamp>& starts = found->second;
    series.run +=
        static_cast<std::size_t>(std::ranges::upper_bound(starts, batch_of(job)) - starts.begin());
  }
  return series;
}

Status SeriesFinder::find_shared_limits(Results& results) {
  RF_CHECK(results.for_each([this](const Record& job) -> Status {
    SharedLimits& shared = limits_[hash_of(by_labels_and_run(job))];
    if (limits_.size() > kMostSeries) return too_many_cells();
    if (!job.started_at) return Ok{};  // Its record lists no limits.
    const Limits own = limits_set_for(job);
    shared.differ |= shared.latest_batch != Timestamp::min() && own != shared.limits;
    if (batch_of(job) > shared.latest_batch) shared.limits.clear();
    shared.latest_batch = std::max(shared.latest_batch, batch_of(job));
    for (const auto& [key, amount] : own) {
      if (batch_of(job) == shared.latest_batch) raise_to(shared.limits, key, amount);
      if (was_stopped_by(job, key)) raise_to(shared.stopping, key, amount);
    }
    return Ok{};
  }));
  for (auto& [hash, shared] : limits_) {
    for (const auto& [key, amount] : shared.stopping) shared.limits[key] = amount;
  }
  return Ok{};
}

/// Jobs with other limits stay together only if that made no difference, and they are on other
/// inputs. So a study whose timeout was raised before a resume is as if it had been run anew.
Status SeriesFinder::check_shared_limits(Results& results) {
  GroupValues values;
  RF_CHECK(results.for_each([&](const Record& job) -> Status {
    if (!job.started_at) return Ok{};
    const std::uint64_t series = hash_of(by_labels_and_run(job));
    SharedLimits& shared = limits_[series];
    shared.apply_to_all &= has_same_result_under(job, shared.limits);
    return values.add(
        {series, inputs_->number_of(job), hash_of(Series{.limits = limits_set_for(job)})});
  }));
  return values.for_each_change([this](const GroupValue& next, const GroupValue& /*last*/) {
    limits_[next.subject].apply_to_all = false;
  });
}

const SeriesFinder::SharedLimits& SeriesFinder::shared_limits_of(const Series& series) const {
  static const SharedLimits kNone;  // For a record that was rewritten since the survey.
  const auto found = limits_.find(hash_of(series));
  return found != limits_.end() ? found->second : kNone;
}

Series SeriesFinder::series_of(const Record& job) const {
  Series series = by_labels_and_run(job);
  const SharedLimits& shared = shared_limits_of(series);
  series.limits = shared.apply_to_all || !job.started_at ? shared.limits : limits_set_for(job);
  return series;
}

Limits SeriesFinder::limits_of(const Record& job) const {
  const SharedLimits& shared = shared_limits_of(by_labels_and_run(job));
  const bool was_kept = shared.apply_to_all && batch_of(job) < shared.latest_batch;
  return was_kept || !job.started_at ? shared.limits : limits_set_for(job);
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
