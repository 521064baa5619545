#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/file_endings.hpp"
#include "tools/io/console.hpp"
#include "tools/io/replace_file.hpp"
#include "tools/report/plots.hpp"

namespace ringfence {
namespace {

class ReportCommand final : public Command {
 public:
  Usage usage() override {
    return {
        {"ringfence report [options] FILE..."},
        "Summarises results files: counts by outcome, percentiles, the slowest jobs, and the\n"
        "failures with the end of their stderr. The last record for each job counts.\n"
        "With --by and --across it is a study, which compares tools on each input.",
        {{"Forms",
          {form("html", "one page with charts and a table", {html_report, html_study}),
           form("csv", "one row for each job, or in a study for each input",
                {csv_report, csv_study}),
           form("json", "the summary, as JSON", {json_report, json_study}),
           form("junit", "JUnit XML, for a CI server", {junit_report, junit_study}),
           form("markdown", "the tables, in Markdown", {markdown_report, markdown_study}),
           form("latex", "the tables, in LaTeX for \\input; they need no package",
                {latex_report, latex_study}),
           form("trace", "a trace that opens in Perfetto", {trace_report, trace_study}),
           text_flag("output", 'o', "FILE", "write the report to FILE, and not to stdout", output_),
           {"extract", 0, "NAME=REGEX",
            "add a column with the last match of REGEX in each job's stdout, or with its first "
            "capture group",
            [this](const Words& values) { return extractor_.add(values[0]); }}}},
         {"Groups and studies",
          {list_flag("by", 0, "LABEL",
                     "group the jobs by this label, such as the tool; may be repeated", by_),
           text_flag("across", 0, "LABEL",
                     "compare those groups on each value of this label, such as the input",
                     study_.across),
           text_flag(
               "agree", 0, "NAME",
               "list the inputs on which the tools differ in this column, or in their exit codes",
               study_.agree),
           parsed_flag("metric", 0, "KIND", "the time that a study shows: cpu (default) or wall",
                       uses_wall_time_, one_of<bool>({"cpu", "wall"})),
           text_flag("svg", 0, "DIR", "also save a study's cactus and scatter plots in DIR",
                     plots_)}}},
        "ringfence report results.jsonl\n"
        "ringfence report --html results.jsonl > report.html\n"
        "ringfence report --by tool --across input --html -o study.html results.jsonl\n"
        "ringfence report --by tool --across input --extract 'answer=^s (.*)' --agree answer "
        "r.jsonl\n"
        "ringfence report --by tool --across input --latex -o table.tex --svg plots r.jsonl\n"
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
    RF_CHECK(check_options());
    Results results = RF_TRY(Results::load(arguments.operands, std::move(extractor_)));
    if (!by_.empty()) RF_CHECK(results.group_by(by_));
    std::optional<Study> study;
    study_.uses_wall_time = uses_wall_time_.value_or(false);
    study_.may_turn = is_among(form_, "text html") && study_.agree.empty() && plots_.empty();
    if (!study_.across.empty()) study = RF_TRY(Study::make(results, study_));
    if (!plots_.empty()) RF_CHECK(save_plots(*study, plots_));
    std::optional<Replacement> file;
    if (!output_.empty()) file.emplace(RF_TRY(Replacement::begin(output_)));
    note_ignored_ending(output_, form_, "ringfence report");
    BufferedOutput out(file ? file->fd() : STDOUT_FILENO, file ? quote(output_) : "stdout");
    RF_CHECK(study ? render_.study(*study, out) : render_.jobs(results, out));
    RF_CHECK(out.flush());
    if (file) RF_CHECK(file->commit());
    for (const std::string& warning : study ? study->warnings : results.warnings())
      say("warning: " + warning);
    if (study) tell_of(*study);
    return Ending{};
  }

 private:
  struct Render {
    Status (*jobs)(Results&, BufferedOutput&);
    Status (*study)(const Study&, BufferedOutput&);
  };

  static Status trace_study(const Study& study, BufferedOutput& out) {
    return trace_report(*study.results, out);
  }

  Status check_options() const {
    if (by_.empty() && !study_.across.empty())
      return bad_input("--across needs --by LABEL, for what is compared");
    if (study_.across.empty() && (!study_.agree.empty() || !plots_.empty() || uses_wall_time_)) {
      return bad_input(
          "--agree, --metric and --svg are for a study; add labels, as in --by tool --across "
          "input");
    }
    if (is_among(form_, "junit trace") && !extractor_.names().empty() && study_.agree.empty())
      return bad_input("--" + form_ + " has no columns for --extract; use --csv or --json");
    return Ok{};
  }

  /// Says on stderr what would be missed in a file, or does not belong in a paper.
  void tell_of(const Study& study) const {
    if (study.agreement && (form_ != "text" || !output_.empty())) say(*study.agreement);
    if (study.columns.size() == study.tools.values().size()) return;
    say("jobs with the same " + quote(study.tools.name()) +
        " differ in a label, a limit or their command, so they are shown apart; if some only "
        "replace others, run the batch again with --overwrite, or see reports.md in the manual");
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
  std::string plots_;
  Words by_;
  StudySettings study_;
  std::optional<bool> uses_wall_time_;
  Extractor extractor_;
};

}  // namespace

std::unique_ptr<Command> make_report() { return std::make_unique<ReportCommand>(); }

}  // namespace ringfence
