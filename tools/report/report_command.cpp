#include "core/support/try.hpp"
#include "shim/posix/file_identity.hpp"
#include "shim/posix/os.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/console.hpp"
#include "tools/cli/file_endings.hpp"
#include "tools/cli/replace_file.hpp"
#include "tools/report/results.hpp"

namespace ringfence {
namespace {

class ReportCommand final : public Command {
 public:
  Usage usage() override {
    return {{"ringfence report [options] FILE..."},
            "Summarises results files: counts by outcome, percentiles, the slowest jobs, and the\n"
            "failures with the end of their stderr. The last record for each job counts.",
            {{"Forms",
              {form("json", "the summary, as JSON", json_report),
               form("csv", "one row for each job", csv_report),
               form("junit", "JUnit XML, for a CI server", junit_report),
               form("trace", "a trace that opens in Perfetto", trace_report),
               form("html", "one page with a timeline, a histogram and a table", html_report),
               text_flag("output", 'o', "FILE", "write there, not to stdout", output_)}}},
            "ringfence report results.jsonl\n"
            "ringfence report --html results.jsonl > report.html\n"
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
      if (!input && path != "-" && render_ != nullptr && arguments.operands.size() > 1) {
        return bad_input(input.error().message + "; to name the report's own file, use -o");
      }
    }
    Results results = RF_TRY(Results::load(arguments.operands));
    std::optional<Replacement> file;
    if (!output_.empty()) file.emplace(RF_TRY(Replacement::begin(output_)));
    note_ignored_ending(output_, form_, "ringfence report");
    BufferedOutput out(file ? file->fd() : STDOUT_FILENO, file ? quote(output_) : "stdout");
    RF_CHECK((render_ != nullptr ? render_ : terminal_report)(results, out));
    RF_CHECK(out.flush());
    if (file) RF_CHECK(file->commit());
    return Ending{};
  }

 private:
  using Render = Status (*)(Results&, BufferedOutput&);

  Flag form(const std::string& name, std::string help, Render render) {
    return {name, 0, "", std::move(help), [this, name, render](const Words&) -> Status {
              form_ = name;
              if (std::exchange(render_, render) == nullptr) return Ok{};
              return bad_input("choose one form at a time");
            }};
  }

  Render render_ = nullptr;
  std::string form_ = "text";
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_report() { return std::make_unique<ReportCommand>(); }

}  // namespace ringfence
