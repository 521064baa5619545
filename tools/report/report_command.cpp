#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/file_endings.hpp"
#include "tools/io/console.hpp"
#include "tools/io/replace_file.hpp"
#include "tools/report/study.hpp"

namespace ringfence {
namespace {

class ReportCommand final : public Command {
 public:
  Usage usage() override {
    return {
        {"ringfence report [options] FILE..."},
        "Summarises results files: counts by outcome, percentiles, the slowest jobs, and the\n"
        "failures with the end of their stderr. The last record for each job counts.",
        {{"Forms",
          {form("html", "one page with charts and a table", {html_report, html_study}),
           form("csv", "one row for each job, with its labels", {csv_report, csv_study}),
           form("json", "the summary, as JSON", {json_report, json_study}),
           form("junit", "JUnit XML, for a CI server", {junit_report, of_its_jobs<junit_study>}),
           form("trace", "a trace that opens in Perfetto",
                {trace_report, of_its_jobs<trace_report>}),
           text_flag("output", 'o', "FILE", "write there, not to stdout", output_)}},
         {"Groups and studies",
          {text_flag("by", 0, "LABEL", "group the jobs by this label, such as the tool", by_),
           text_flag("across", 0, "LABEL",
                     "compare those groups on each value of this, such as the input", across_)}}},
        "ringfence report results.jsonl\n"
        "ringfence report --html results.jsonl > report.html\n"
        "ringfence report --by tool --across input --html -o study.html results.jsonl\n"
        "ringfence report --junit -o junit.xml shard-*.jsonl"};
  }

  Result<Ending> run(const Arguments& arguments) override {
    if (arguments.operands.empty()) {
      return bad_input("report needs a results file, as saved by batch --results FILE");
    }
    for (const std::string& path : arguments.operands) {
      if (path == "-" ? is_same_regular_file(output_, STDIN_FILENO)
                      : is_same_regular_file(output_, path))
        return bad_input("--output names a results file");
      const auto input = real_path(path);
      if (!input && path != "-" && form_ != "text" && arguments.operands.size() > 1) {
        return bad_input(input.error().message + "; to name the report's own file, use -o");
      }
    }
    if (by_.empty() && !across_.empty())
      return bad_input("--across needs --by LABEL, for what is compared");
    Results results = RF_TRY(Results::load(arguments.operands));
    if (!by_.empty()) RF_CHECK(results.group_by(by_));
    std::optional<Study> study;
    if (!across_.empty()) study = RF_TRY(Study::make(results, across_));
    std::optional<Replacement> file;
    if (!output_.empty()) file.emplace(RF_TRY(Replacement::begin(output_)));
    note_ignored_ending(output_, form_, "ringfence report");
    BufferedOutput out(file ? file->fd() : STDOUT_FILENO, file ? quote(output_) : "stdout");
    RF_CHECK(study ? render_.study(*study, out) : render_.jobs(results, out));
    RF_CHECK(out.flush());
    if (file) RF_CHECK(file->commit());
    return Ending{};
  }

 private:
  struct Render {
    Status (*jobs)(Results&, BufferedOutput&);
    Status (*study)(const Study&, BufferedOutput&);
  };

  template <auto kRender>
  static Status of_its_jobs(const Study& study, BufferedOutput& out) {
    return kRender(*study.results, out);
  }

  Flag form(const std::string& name, std::string help, Render render) {
    return {name, 0, "", std::move(help), [this, name, render](const Words&) -> Status {
              render_ = render;
              if (std::exchange(form_, name) == "text") return Ok{};
              return bad_input("choose one form at a time");
            }};
  }

  Render render_{terminal_report, terminal_study};
  std::string form_ = "text";
  std::string output_;
  std::string by_;
  std::string across_;
};

}  // namespace

std::unique_ptr<Command> make_report() { return std::make_unique<ReportCommand>(); }

}  // namespace ringfence
