#include <fmt/format.h>

#include "tools/io/console.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/study.hpp"

namespace ringfence {
namespace {

class JunitWriter {
 public:
  JunitWriter(Results& results, BufferedOutput& out, const Study* study)
      : results_(results), out_(out), study_(study), skips_limits_(study != nullptr) {}

  Status write() {
    const ResultsSummary all = RF_TRY(results_.summarise());
    const std::size_t damaged = results_.damage().size();
    const std::size_t disputed = study_ != nullptr ? study_->disagreements.size() : 0;
    // Jenkins' xUnit schema has no `skipped` on the outer element.
    RF_CHECK(out_.write("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites " +
                        totals(results_.title(), with_failures(all, disputed), damaged) + ">\n"));
    const LabelValues* by = results_.by();
    if (by == nullptr) RF_CHECK(begin_suite(results_.title(), all, damaged));
    RF_CHECK(results_.for_each([&](const Record& job) -> Status {
      if (by != nullptr && by->number_of(job) == suites_) {
        const JobGroup& group = results_.groups().at(suites_);
        class_name_ = by->name() + '=' + LabelValues::shown(group.value);
        RF_CHECK(begin_suite(class_name_, group.summary, 0));
      }
      return out_.write(test_case(job));
    }));
    if (disputed > 0) RF_CHECK(write_disagreements());
    if (by != nullptr && damaged > 0) RF_CHECK(begin_suite("damaged records", {}, damaged));
    // Damage is an error: a lost record may be a failure, and a warning would go unread in CI.
    for (const std::string& damage : results_.damage()) {
      RF_CHECK(out_.write(
          fmt::format("    <testcase name=\"damaged records\" classname=\"ringfence\" time=\"0\">"
                      "<error message=\"{}\"/></testcase>\n",
                      xml_text(damage))));
    }
    return out_.write("  </testsuite>\n</testsuites>\n");
  }

 private:
  static ResultsSummary with_failures(ResultsSummary summary, std::size_t more) {
    summary.jobs += more;
    summary.failed += more;
    return summary;
  }

  Status write_disagreements() {
    RF_CHECK(begin_suite("disagreements", with_failures({}, study_->disagreements.size()), 0));
    for (const auto& [input, answers] : study_->disagreements) {
      RF_CHECK(
          out_.write(fmt::format("    <testcase name=\"{}\" classname=\"disagreements\" time=\"0\">"
                                 "<failure message=\"{}\"/></testcase>\n",
                                 xml_text(study_->shown_input(input)), xml_text(answers))));
    }
    return Ok{};
  }

  std::size_t skipped_limits(const ResultsSummary& summary) const {
    return skips_limits_ ? summary.count(EndKind::timeout) + summary.count(EndKind::limit) : 0;
  }

  std::string totals(const std::string& name, const ResultsSummary& summary,
                     std::size_t damaged) const {
    const std::size_t errors = summary.count(EndKind::error);
    // Some versions of Jenkins take only three decimals here.
    return fmt::format(R"(name="{}" tests="{}" failures="{}" errors="{}" time="{:.3f}")",
                       xml_text(name), summary.jobs + damaged,
                       summary.failed - errors - skipped_limits(summary), errors + damaged,
                       summary.span.value_or(0));
  }

  Status begin_suite(const std::string& name, const ResultsSummary& summary, std::size_t damaged) {
    return out_.write(fmt::format("{}  <testsuite {} skipped=\"{}\">\n",
                                  suites_++ > 0 ? "  </testsuite>\n" : "",
                                  totals(name, summary, damaged),
                                  summary.count(Outcome::cancelled) + skipped_limits(summary)));
  }

  std::string test_case(const Record& job) const {
    std::string xml = fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.6f}">)",
                                  xml_text(class_name_), xml_text(printable(job.id)),
                                  in_seconds(job.wall.value_or(Duration())));
    if (!job.succeeded()) {
      const bool is_skipped =
          job.outcome == Outcome::cancelled || (skips_limits_ && is_at_a_limit(kind_of(job)));
      const char* element = is_skipped ? "skipped" : "failure";
      if (kind_of(job) == EndKind::error) element = "error";
      xml +=
          fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", element, to_string(job.outcome),
                      xml_text(describe_end(job)), xml_text(command_line(job.argv, job.shell)));
    }
    for (const auto& [element, output] :
         {std::pair{"system-out", &job.out}, {"system-err", &job.err}}) {
      if (output->kept && !output->kept->empty()) {
        xml += fmt::format("<{0}>{1}</{0}>", element, xml_text(*output->kept));
      }
    }
    return xml + "</testcase>\n";
  }

  Results& results_;
  BufferedOutput& out_;
  const Study* study_;
  bool skips_limits_;
  std::string class_name_ = "ringfence";
  std::size_t suites_ = 0;
};

}  // namespace

Status junit_report(Results& results, BufferedOutput& out) {
  return JunitWriter(results, out, nullptr).write();
}

Status junit_study(const Study& study, BufferedOutput& out) {
  return JunitWriter(*study.results, out, &study).write();
}

}  // namespace ringfence
