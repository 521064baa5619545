#include "core/support/json_reader.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/input/job_source.hpp"
#include "tools/input/json_splitter.hpp"

namespace ringfence {
namespace {

std::optional<std::string> shell_line_problem(const Line& line) {
  if (line.too_long) return "the line is longer than the limit of 64 MiB";
  if (line.text.find('\0') != std::string_view::npos) {
    return "the line holds a NUL byte; is this a text file? For items that end in NUL, use -0";
  }
  if (line.text.find('\r') != std::string_view::npos) {
    return "the line holds a carriage return; save the file with one kind of line end";
  }
  const std::size_t backslashes = line.text.size() - (line.text.find_last_not_of('\\') + 1);
  if (backslashes % 2 == 1) {
    return "the line ends in a backslash, but each line is a job of its own; join the lines";
  }
  return std::nullopt;
}

class JobFile final : public JobSource {
 public:
  JobFile(LineReader lines, InputFormat format, Job defaults)
      : lines_(std::move(lines)), format_(format), defaults_(std::move(defaults)) {}

  Result<std::optional<InputJob>> next() override {
    while (true) {
      if (auto document = splitter_.take()) return std::optional(from_json(std::move(*document)));
      if (at_end_) return std::optional<InputJob>();
      const auto line = RF_TRY(lines_.next());
      at_end_ = !line;
      if (at_end_) splitter_.finish();
      if (at_end_ || (is_insignificant(line->text) && !line->too_long)) continue;
      if (format_ == InputFormat::automatic) guess_format(*line);
      if (format_ == InputFormat::json) {
        splitter_.feed(*line);
      } else {
        return std::optional(
            from_line({std::string(line->text), line->number, shell_line_problem(*line)}));
      }
    }
  }

  bool is_finite() const override { return lines_.is_file(); }

 private:
  void guess_format(const Line& line) {
    const bool is_json = trim(line.text).find_first_of("{[") == 0;
    format_ = is_json ? InputFormat::json : InputFormat::shell;
    guessed_at_ = line.number;
  }

  InputJob from_line(Document document) const {
    InputJob input{defaults_, {}, lines_.name() + ':' + std::to_string(document.line), {}};
    // A title or a // comment above JSON makes us guess that the file holds shell lines.
    if (guessed_at_ != 0 && format_ == InputFormat::shell &&
        trim(document.text).starts_with("{\"")) {
      document.problem = "this line is JSON, but line " + std::to_string(guessed_at_) +
                         " is not, so the input was taken for shell lines; start a comment with #";
    }
    if (document.problem) {
      input.problem = bad_input(std::move(*document.problem));
      document.text.resize(std::min<std::size_t>(document.text.size(), 1000));
    }
    input.job.shell = std::move(document.text);
    return input;
  }

  InputJob from_json(Document document) const {
    auto job =
        document.problem ? bad_input(*document.problem) : parse_job(document.text, defaults_);
    if (job) return {std::move(*job), {}, lines_.name() + ':' + std::to_string(document.line), {}};
    document.problem = job.error().message;
    const std::string_view inside = trim(
        std::string_view(document.text).substr(std::min<std::size_t>(1, document.text.size())));
    if (document.line == guessed_at_ && !inside.empty() && inside.find_first_of("\"{") != 0) {
      *document.problem += " (if these are shell lines, use --format shell)";
    }
    JsonReader reader(kMostRequestValues);
    const auto object = reader.parse_object(document.text);
    const JsonValue id = object ? (*object)["id"] : JsonValue();
    InputJob input = from_line(std::move(document));
    if (id.string()) input.job.id = *id.string();
    if (id.integer()) input.job.id = id.to_json();
    return input;
  }

  LineReader lines_;
  JsonSplitter splitter_;
  InputFormat format_;
  Job defaults_;
  std::uint64_t guessed_at_ = 0;
  bool at_end_ = false;
};

}  // namespace

Result<std::unique_ptr<JobSource>> open_job_file(const std::string& path, InputFormat format,
                                                 const Job& defaults, int stop_fd) {
  LineReader lines = RF_TRY(LineReader::open(path, {.stop_fd = stop_fd}));
  return std::unique_ptr<JobSource>(std::make_unique<JobFile>(std::move(lines), format, defaults));
}

}  // namespace ringfence
