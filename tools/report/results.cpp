#include "tools/report/results.hpp"

#include <algorithm>
#include <set>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

void keep_end(Output& output, std::size_t most) {
  if (!output.kept || output.kept->size() <= most) return;
  std::string_view end = std::string_view(*output.kept).substr(output.kept->size() - most);
  for (int skipped = 0; skipped < 3 && utf8_length(end) == 0; ++skipped) end.remove_prefix(1);
  std::string(end).swap(*output.kept);
  output.truncated = true;
}

void slim(Record& record) {
  const std::size_t most = record.succeeded() ? 500 : 4000;
  keep_end(record.out, most);
  keep_end(record.err, most);
  record.enforced = std::vector<std::string>();
}

struct StartEntry {
  Timestamp start;
  IndexEntry entry;
};

struct ByStart {
  bool operator()(const StartEntry& a, const StartEntry& b) const {
    return a.start != b.start ? a.start < b.start : ByPosition()(a.entry, b.entry);
  }
};

}  // namespace

Results::Results(const std::vector<std::string>& paths)
    : index_(paths),
      title_(paths.size() == 1 ? paths[0]
                               : paths[0] + " and " + counted(paths.size() - 1, "other file")) {}

Result<Results> Results::load(const std::vector<std::string>& paths, Extractor extractor) {
  Results results(paths);
  results.extractor_ = std::move(extractor);
  RF_CHECK(results.index_.add_records(false));
  return results;
}

Result<Record> Results::whole_record_at(const IndexEntry& entry) {
  auto record = parse_record(RF_TRY(index_.text_of(entry)));
  if (record) return record;
  return bad_input("a results file was rewritten while it was being read; try again");
}

Result<Record> Results::record_at(const IndexEntry& entry) {
  Record record = RF_TRY(whole_record_at(entry));
  slim(record);
  return record;
}

Status Results::for_each_entry(const std::function<Status(const IndexEntry&)>& visit) {
  if (!by_) return index_.for_each(visit);
  return grouped_.for_each([&](const GroupEntry& each) { return visit(each.entry); });
}

Status Results::for_each(const std::function<Status(const Record&)>& visit) {
  return for_each_entry(
      [&](const IndexEntry& entry) -> Status { return visit(RF_TRY(record_at(entry))); });
}

Status Results::for_each_with_values(
    const std::function<Status(const Record&, const Extracted&)>& visit) {
  extractor_.begin_pass();
  return for_each_entry([&](const IndexEntry& entry) -> Status {
    Record job = RF_TRY(whole_record_at(entry));
    const Extracted values = extractor_.values_of(job);
    slim(job);
    return visit(job, values);
  });
}

Status Results::for_each_by_start(const std::function<Status(const Record&)>& visit) {
  ExternalSort<StartEntry, ByStart> starts;
  RF_CHECK(index_.for_each([&](const IndexEntry& entry) -> Status {
    const Record job = RF_TRY(record_at(entry));
    return job.started_at && job.wall ? starts.add({*job.started_at, entry}) : Ok{};
  }));
  return starts.for_each(
      [&](const StartEntry& each) -> Status { return visit(RF_TRY(record_at(each.entry))); });
}

Result<ResultsSummary> Results::summarise() {
  Summariser summariser(true);
  RF_CHECK(for_each([&](const Record& job) { return summariser.add(job); }));
  ResultsSummary summary = RF_TRY(summariser.finish());
  machine_warnings_ = summary.conditions.warnings();
  return summary;
}

std::vector<std::string> Results::warnings() const {
  std::vector<std::string> lines = machine_warnings_;
  std::ranges::move(extractor_.warnings(), std::back_inserter(lines));
  return lines;
}

Result<std::vector<std::string>> Results::label_names() {
  if (label_names_) return *label_names_;
  constexpr std::size_t kMostNames = 1000;
  std::vector<std::string> names;
  std::set<std::string> seen;
  RF_CHECK(index_.for_each([&](const IndexEntry& entry) -> Status {
    const std::string_view text = RF_TRY(index_.text_of(entry));
    // Skip records without labels unparsed, since parsing takes most of a report's time.
    if (text.find(R"("labels":{})") != std::string_view::npos) return Ok{};
    const Record job = RF_TRY(record_at(entry));
    for (const auto& [name, value] : job.labels) {
      if (seen.insert(name).second) names.push_back(name);
    }
    if (names.size() <= kMostNames) return Ok{};
    return bad_input(
        "the jobs have over 1,000 names of labels; put what varies in a label's value");
  }));
  return label_names_.emplace(std::move(names));
}

Result<std::string> Results::find_label(const std::string& name) {
  const std::vector<std::string> names = RF_TRY(label_names());
  if (std::ranges::count(names, name) > 0) return name;
  const auto found = std::ranges::find(names, column_name(name), column_name);
  if (found != names.end()) return *found;
  return bad_input("no job has the label " + quote(name) +
                   (names.empty() ? "; labels come from batch --sheet, or --label NAME=TEXT"
                                  : "; there are " + join(names, ", ")));
}

Status Results::group_by(const std::vector<std::string>& labels) {
  std::vector<std::string> names;
  for (const std::string& label : labels) {
    std::string name = RF_TRY(find_label(label));
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  LabelValues values(std::move(names));
  RF_CHECK(index_.for_each([&](const IndexEntry& entry) -> Status {
    const Record job = RF_TRY(record_at(entry));
    return grouped_.add({RF_TRY(values.add(job)), entry});
  }));
  by_ = std::move(values);
  Summariser summariser(false);
  const auto end_group = [&]() -> Status {
    auto summary = RF_TRY(summariser.finish());
    groups_.push_back({by_->values().at(groups_.size()), std::move(summary)});
    summariser = Summariser(false);
    return Ok{};
  };
  RF_CHECK(grouped_.for_each([&](const GroupEntry& each) -> Status {
    if (each.group > groups_.size()) RF_CHECK(end_group());
    return summariser.add(RF_TRY(record_at(each.entry)));
  }));
  return end_group();
}

std::size_t TimelineRows::take(double start, double length) {
  std::size_t row = rows_.size() + 1;
  if (!rows_.empty() && rows_.top().first <= start) {
    row = rows_.top().second;
    rows_.pop();
  }
  rows_.emplace(start + length, row);
  return row;
}

}  // namespace ringfence
