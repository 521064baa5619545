// tools/report implements `ringfence report`. `Results`, below, visits the last record of each job
// in some results files. The records are never all in memory: a report makes one pass for the
// summary (summary.hpp), and another to write its rows. Each format is a function declared at the
// end of this file. study.hpp handles --across, and extraction.hpp --extract. table.hpp lays tables
// out for people, and assets/ has the scripts of the HTML pages.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <string>
#include <vector>

#include "core/support/text.hpp"
#include "ringfence/record.hpp"
#include "tools/pipeline/buffered_output.hpp"
#include "tools/report/extraction.hpp"
#include "tools/report/label_values.hpp"
#include "tools/report/summary.hpp"
#include "tools/results/record_index.hpp"

namespace ringfence {

struct JobGroup {
  std::optional<std::string> value;  ///< Empty for the jobs that lack the label.
  ResultsSummary summary;
};

/// The last record for each job key. Only the end of each record's output is kept.
class Results {
 public:
  static Result<Results> load(const std::vector<std::string>& paths, Extractor extractor);

  /// The names of all labels, in order of first appearance.
  Result<std::vector<std::string>> label_names();
  /// Returns the label's name as the records spell it. Case and spacing may differ in `name`.
  Result<std::string> find_label(const std::string& name);
  Status group_by(const std::vector<std::string>& labels);
  /// The labels that the jobs are grouped by, or null before `group_by`.
  const LabelValues* by() const { return by_ ? &*by_ : nullptr; }
  const std::vector<JobGroup>& groups() const { return groups_; }

  /// Visits the jobs group by group, and in input order within a group.
  Status for_each(const std::function<Status(const Record&)>& visit);
  /// As `for_each`, with the values that --extract asks for.
  Status for_each_with_values(const std::function<Status(const Record&, const Extracted&)>& visit);
  /// Visits the jobs that started, in the order of their start times.
  Status for_each_by_start(const std::function<Status(const Record&)>& visit);
  Result<ResultsSummary> summarise();

  const Extractor& extractor() const { return extractor_; }
  /// What `summarise` and `for_each_with_values` have found that a reader must know.
  std::vector<std::string> warnings() const;
  std::size_t superseded() const { return index_.superseded(); }
  const std::vector<std::string>& damage() const { return index_.damage(); }
  const std::string& title() const { return title_; }

 private:
  explicit Results(const std::vector<std::string>& paths);
  Result<Record> whole_record_at(const IndexEntry& entry);
  Result<Record> record_at(const IndexEntry& entry);
  Status for_each_entry(const std::function<Status(const IndexEntry&)>& visit);

  struct GroupEntry {
    std::size_t group = 0;
    IndexEntry entry;
    bool operator<(const GroupEntry& other) const {
      return group != other.group ? group < other.group : ByPosition()(entry, other.entry);
    }
  };

  RecordIndex index_;
  Extractor extractor_;
  std::vector<std::string> machine_warnings_;
  std::optional<std::vector<std::string>> label_names_;
  std::optional<LabelValues> by_;
  ExternalSort<GroupEntry, std::less<>> grouped_;
  std::vector<JobGroup> groups_;
  std::string title_;
};

/// Assigns jobs to the rows of a timeline, so that no two in a row overlap.
class TimelineRows {
 public:
  /// Returns the job's row, counted from 1. Call in the order of the start times.
  std::size_t take(double start, double length);

 private:
  using Busy = std::pair<double, std::size_t>;  // When a row becomes free, and the row.
  std::priority_queue<Busy, std::vector<Busy>, std::greater<>> rows_;
};

Status terminal_report(Results& results, BufferedOutput& out);
Status json_report(Results& results, BufferedOutput& out);
Status csv_report(Results& results, BufferedOutput& out);
Status junit_report(Results& results, BufferedOutput& out);
Status markdown_report(Results& results, BufferedOutput& out);
Status latex_report(Results& results, BufferedOutput& out);
Status trace_report(Results& results, BufferedOutput& out);
Status html_report(Results& results, BufferedOutput& out);

}  // namespace ringfence
