// tools/ctl is `ringfence ctl`, which sends one request to a server as any client would, and shows
// the answer (ctl_formats.hpp).
#include <algorithm>
#include <array>
#include <set>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/try.hpp"
#include "tools/cli/command.hpp"
#include "tools/ctl/ctl_formats.hpp"
#include "tools/io/console.hpp"
#include "tools/io/peer.hpp"
#include "tools/run/server_link.hpp"

namespace ringfence {
namespace {

constexpr std::array<std::string_view, 5> kVerbs{"ps", "cancel", "stats", "drain", "reload"};

void copy_json(JsonValue value, JsonWriter& json) {
  if (const auto text = value.string()) {
    json.value(*text);
  } else if (value.is_array()) {
    json.open('[');
    for (const JsonValue item : value.items()) copy_json(item, json);
    json.close(']');
  } else if (value.is_object()) {
    json.open('{');
    for (const auto& [name, item] : value.members()) copy_json(item, json.key(name));
    json.close('}');
  } else if (const auto number = value.integer() ? std::nullopt : value.number()) {
    json.value(*number);
  } else {
    json.raw(value.to_json());
  }
}

class ControlLink {
 public:
  explicit ControlLink(Fd socket) : socket_(std::move(socket)) {}

  /// A server that refuses us has already sent its reason, so a failed write is not the error.
  void send(const std::string& request) { (void)write_all(socket_.get(), request + '\n'); }

  Status await_answer() const {
    constexpr auto kAnswerTimeout = std::chrono::seconds(30);
    if (wait_for(socket_.get(), POLLIN, kAnswerTimeout)) return Ok{};
    return bad_input(
        "the server has not answered in 30 seconds; see whether its process is stopped");
  }

  /// The next event, which must be of this kind. It is valid until the next call.
  Result<JsonValue> expect(std::string_view kind) {
    const JsonValue event = RF_TRY(json_.parse_object(RF_TRY(next_line())));
    if (event["event"].string() == kind) return event;
    const std::string message(event["message"].string().value_or("the server has shut down"));
    if (message.find("in the request") != std::string::npos ||
        message.find("'op' must") != std::string::npos)
      return bad_input("the server's release is too old for that; restart it");
    return bad_input(message);
  }

  void await_end() {
    while (next_line()) {
    }
  }

 private:
  Result<std::string> next_line() {
    std::array<char, 64U << 10U> buffer;  // NOLINT(*-member-init): filled by recvmsg
    std::size_t end = 0;
    for (std::size_t searched = 0; (end = heard_.find('\n', searched)) == std::string::npos;) {
      const auto packet = receive_packet(socket_.get(), buffer);
      if (!packet || packet->bytes.empty())
        return bad_input("the server went away without an answer");
      searched = heard_.size();
      heard_ += packet->bytes;
    }
    std::string line = heard_.substr(0, end);
    heard_.erase(0, end + 1);
    return line;
  }

  Fd socket_;
  std::string heard_;
  JsonReader json_;
};

class CtlCommand final : public Command {
 public:
  Usage usage() override {
    return {
        {"ringfence ctl ps [--label K=V]", "ringfence ctl cancel NUMBER... | --label K=V",
         "ringfence ctl stats [--prometheus]", "ringfence ctl drain", "ringfence ctl reload"},
        "Talks to a running ringfence serve --socket.\n"
        "  ps      lists every client's jobs\n"
        "  cancel  stops the jobs with those numbers or labels, and exits 1 if there are none\n"
        "  stats   shows the server's counts and timings\n"
        "  drain   makes the server finish its jobs and exit, and waits for that\n"
        "  reload  replaces the server with a new one that has the same options",
        {{"Options",
          {text_flag("socket", 0, "PATH", "the server's socket (default: $RINGFENCE_SERVER)",
                     socket_path_),
           {"label", 0, "K=V", "choose the jobs that have all these labels",
            [this](const Words& values) { return add_label(values[0]); }},
           switch_flag("json", 0, "print JSON; for ps, one job a line", as_json_),
           switch_flag("prometheus", 0, "print stats in Prometheus's text format", as_metrics_)}}},
        "ringfence ctl ps\nringfence ctl cancel 17 18\nringfence ctl cancel --label build=4711\n"
        "ringfence ctl stats --prometheus > ringfence.prom"};
  }

  Result<Ending> run(const Arguments& arguments) override {
    const std::string verb = arguments.operands.empty() ? "" : arguments.operands[0];
    const std::string request = RF_TRY(request_for(verb, arguments.operands));
    if (socket_path_.empty()) socket_path_ = environment_variable(kServerVariable).value_or("");
    if (socket_path_.empty())
      return bad_input("name the server with --socket PATH, or set RINGFENCE_SERVER");
    auto socket = connect_to_server(socket_path_);
    // The server that listened may have exited just after another took over.
    if (!socket && socket.error().code == ESRCH) socket = connect_to_server(socket_path_);
    if (!socket)
      return bad_input(socket.error().message.substr(0, socket.error().message.find(", or unset")));
    ControlLink link(std::move(*socket));
    link.send(request);
    if (verb != "reload") RF_CHECK(link.await_answer());
    if (verb == "ps") return show_jobs(RF_TRY(link.expect("ps")));
    if (verb == "cancel") return show_cancelled(RF_TRY(link.expect("cancelled")));
    if (verb == "drain") return await_drain(link);
    const JsonValue event = RF_TRY(link.expect(verb == "stats" ? "stats" : "reloaded"));
    if (verb == "reload") return show(event, {}, 0);
    return show(event, as_metrics_ ? stats_metrics(event) : stats_text(event), 0);
  }

 private:
  Status add_label(const std::string& text) {
    const auto before = chosen_.label;
    RF_CHECK(set_job_option(chosen_, "label", text));
    if (std::ranges::includes(chosen_.label, before)) return Ok{};
    return bad_input("a job has only one value of each label; use one command for each value");
  }

  Result<std::string> request_for(const std::string& verb, const Words& operands) {
    if (verb.empty()) return bad_input("ctl needs one of ps, cancel, stats, drain and reload");
    if (std::ranges::count(kVerbs, verb) == 0)
      return bad_input("unknown ctl command " + quote(verb) + "; " + guess_among(verb, kVerbs));
    if (as_metrics_ && (as_json_ || verb != "stats"))
      return bad_input("--prometheus goes with stats, and not with --json");
    if (!chosen_.label.empty() && verb != "ps" && verb != "cancel")
      return bad_input("--label goes with ps or cancel");
    JsonWriter json;
    json.open('{').field("op", verb);
    if (verb != "cancel" && operands.size() > 1)
      return bad_input("ctl " + verb + " takes no " + quote(operands[1]));
    if (verb != "cancel") return json.close('}').take();
    if ((operands.size() > 1) != chosen_.label.empty())
      return bad_input(
          "ctl cancel needs either the jobs' numbers, which ctl ps lists, or --label K=V");
    for (const std::string& word : std::span(operands).subspan(1)) {
      const auto number = to_number<std::int64_t>(word);
      if (number < 1) return bad_input(quote(word) + " is not a job's number; ctl ps lists those");
      numbers_.push_back(*number);
    }
    if (!numbers_.empty()) return json.field("numbers", numbers_).close('}').take();
    return json.field("labels", chosen_.label).close('}').take();
  }

  Result<Ending> show(JsonValue event, const std::string& text, int status) const {
    RF_CHECK(print(as_json_ ? line_of(event) : text));
    return Ending{status};
  }

  /// The server's own escapes are lost in parsing, and a terminal must not obey a user's text.
  static std::string line_of(JsonValue value) {
    JsonWriter json;
    copy_json(value, json);
    return json.take() + '\n';
  }

  Result<Ending> show_jobs(JsonValue event) const {
    std::vector<JsonValue> jobs = event["jobs"].items();
    std::erase_if(jobs, [this](JsonValue job) {
      return std::ranges::any_of(chosen_.label, [&](const auto& each) {
        return job["labels"][each.first].string() != each.second;
      });
    });
    std::string text =
        as_json_ ? "" : jobs_table(jobs, is_terminal(STDOUT_FILENO) ? terminal_width() : 0);
    for (const JsonValue job : as_json_ ? jobs : std::vector<JsonValue>()) text += line_of(job);
    RF_CHECK(print(text));
    return Ending{};
  }

  Result<Ending> show_cancelled(JsonValue event) const {
    std::set<std::int64_t> cancelled;
    for (const JsonValue number : event["numbers"].items())
      cancelled.insert(number.integer().value_or(0));
    bool has_missed = cancelled.empty();
    if (has_missed && numbers_.empty()) say("no job has those labels; ctl ps lists the jobs");
    for (const std::int64_t number : numbers_) {
      if (cancelled.contains(number)) continue;
      say("there is no job " + std::to_string(number) + "; it may have ended already");
      has_missed = true;
    }
    return show(event, "cancelled " + counted(cancelled.size(), "job") + '\n', has_missed ? 1 : 0);
  }

  Result<Ending> await_drain(ControlLink& link) const {
    RF_CHECK(link.expect("draining"));
    const JsonValue event = RF_TRY(link.expect("closed"));
    const bool is_drained = event["drained"].boolean().value_or(false);
    link.await_end();
    if (!is_drained)
      say("the server, or one that it replaced, stopped before it had drained; its log says why");
    return show(event, {}, is_drained ? 0 : 1);
  }

  std::string socket_path_;
  Job chosen_;
  std::vector<std::int64_t> numbers_;
  bool as_json_ = false;
  bool as_metrics_ = false;
};

}  // namespace

std::unique_ptr<Command> make_ctl() { return std::make_unique<CtlCommand>(); }

}  // namespace ringfence
