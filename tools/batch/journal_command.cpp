// `ringfence __journal` keeps a results file for Python's `map`, whose jobs run in a server. It
// numbers, identifies and resumes them with the code of `batch`, so the two cannot drift apart.
//
// It reads lines. The first holds the server's defaults, as JSON. Each later one is "record JSON"
// with a record to append, or "job JSON" with the next job. Any other is the end. The first line
// and each job get a line of JSON in answer, with these keys:
//   keys     what the job's record must say, such as its key and position
//   record   the stored record, if that stands for the job
//   refused  why the job is invalid
//   error    why the file cannot be used; this process then ends
#include "core/support/json_reader.hpp"
#include "core/support/json_writer.hpp"
#include "tools/batch/resumption.hpp"
#include "tools/cli/command.hpp"
#include "tools/input/line_reader.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

std::string answer_with(std::string_view key, std::string_view text) {
  return JsonWriter().open('{').field(key, text).close('}').take();
}

class JournalCommand final : public Command {
 public:
  Usage usage() override {
    return {{"ringfence __journal --results FILE [options]"},
            "Keeps a results file for the Python package.",
            {{"Results", settings_.results_flags()}}};
  }

  Result<Ending> run(const Arguments& /*arguments*/) override {
    const Status served = serve();
    if (served) return Ending{};
    RF_CHECK(print(answer_with("error", served.error().message) + '\n'));
    return Ending{kOwnFailure};
  }

 private:
  Status serve() {
    // A record is as long as the output that it holds.
    LineReader lines = RF_TRY(LineReader::open("-", {.longest = UINT32_MAX}));
    const auto first = RF_TRY(lines.next());
    if (!first) return Ok{};
    RF_CHECK(begin(first->text));
    RF_CHECK(print("{}\n"));
    const Resumption resumption =
        RF_TRY(Resumption::begin(settings_, history_, MissingOutput::record));
    Status status = Ok{};
    while (status) {
      const auto line = RF_TRY(lines.next());
      const std::string_view text = line && line->terminated ? line->text : "";
      const std::string_view json = text.substr(std::min(text.find(' '), text.size()));
      if (text.starts_with("record ")) {
        status = append(json);
      } else if (text.starts_with("job ")) {
        status = answer_job(json, resumption);
      } else {
        break;
      }
    }
    // Also if the caller is gone, the records that it has sent must reach the disk.
    journal_.finish();
    RF_CHECK(await_backlog(0));
    if (const std::string notice = counts_.notice(); !notice.empty()) say(notice);
    return status;
  }

  Status begin(std::string_view defaults) {
    RF_CHECK(settings_.check());
    defaults_ = RF_TRY(parse_job(defaults, {.argv = {"true"}}));
    defaults_.argv.clear();
    directory_ = RF_TRY(real_path("."));
    RF_CHECK(journal_.open(settings_.results, settings_.journal_mode(), history_));
    journal_.guard();
    written_ = RF_TRY(make_pipe(O_NONBLOCK));
    return journal_.start({}, [fd = written_.write.get()] { (void)!write(fd, ".", 1); });
  }

  Status await_backlog(std::size_t bytes) {
    while (!journal_.error() && journal_.backlog_exceeds(bytes)) {
      wait_for(written_.read.get(), POLLIN, std::nullopt);
      std::array<char, 256> wakes{};
      (void)!read(written_.read.get(), wakes.data(), wakes.size());
    }
    if (const auto error = journal_.error()) return *error;
    return Ok{};
  }

  Status append(std::string_view record) {
    constexpr std::size_t kMostUnwritten = 4U << 20U;
    journal_.append(std::make_shared<const Record>(RF_TRY(parse_record(record))));
    return await_backlog(kMostUnwritten);
  }

  Status answer_job(std::string_view text, const Resumption& resumption) {
    auto parsed = parse_job(text, defaults_);
    InputJob input{parsed ? std::move(*parsed) : defaults_};
    if (!parsed) input.problem = parsed.error();
    numbering_.assign(input);
    if (const Status safe = FilesInUse().check(input.job, ".", settings_.results); !safe)
      input.problem = safe.error();
    if (input.problem) return print(answer_with("refused", input.problem->message) + '\n');
    input.job.identity = identity_of_work(input, defaults_, directory_);
    const ResumedJob job = RF_TRY(resumption.look_up(std::move(input)));
    counts_.add(job);
    const Job& planned = job.input.job;
    JsonWriter json;
    json.open('{');
    if (job.is_skipped()) json.key("record").raw(job.stored);
    json.key("keys").open('{').field("id", planned.id).field("seq", planned.seq);
    if (!job.is_skipped()) {
      json.field("key", planned.key).field("identity", planned.identity);
      json.field("attempt", job.earlier.attempts + 1);
      if (!planned.label.empty()) json.field("batch_started_at", started_at_);
    }
    return print(json.close('}').close('}').take() + '\n');
  }

  BatchSettings settings_;
  std::string started_at_ = format_timestamp(timestamp_now());
  Job defaults_;
  std::string directory_;
  Numbering numbering_;
  History history_;
  ResumeCounts counts_;
  Pipe written_;  // Readable once the journal's thread has made progress.
  Journal journal_;
};

}  // namespace

std::unique_ptr<Command> make_journal() { return std::make_unique<JournalCommand>(); }

}  // namespace ringfence
