#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "core/support/json_reader.hpp"
#include "ringfence/supervisor.hpp"
#include "tools/input/line_reader.hpp"
#include "tools/run/server_link.hpp"

namespace ringfence {

struct ClientRequest {
  enum class Op : std::uint8_t {
    submit,
    cancel,
    input,
    signal,
    resize,
    stats,
    hello,
    ps,
    drain,
    reload,
    defaults,
    // For ringfence-client.
    run,
    control,
    // For a server that replaces this one.
    replace,
    take_over,
    held,
    shut_down
  };

  Op op = Op::cancel;
  std::optional<std::string> id;
  std::optional<Error> problem;
  std::size_t size = 0;

  std::optional<Job> job;
  /// For each descriptor sent with the request, the number that it gets in the job.
  std::vector<int> descriptors;
  std::string data;
  bool closes = false;
  bool notifies = false;
  int signal = 0;
  unsigned rows = 0;
  unsigned columns = 0;
  ClientOptions origin;  ///< The client's directory, environment and umask, for `hello` and `run`.
  RunRequest run;
  Control control = Control::ready;
  /// A `cancel` without an id stops every client's jobs that have one of these numbers, or else all
  /// these labels.
  std::set<std::uint64_t> numbers;
  std::map<std::string, std::string> labels;
  pid_t pid = 0;  ///< The new server, for `take_over`.
  std::uint64_t claim_number = 0;
  Reservation held;

  bool names_own_job() const { return op >= Op::cancel && op <= Op::resize && id && !problem; }

  std::size_t weight() const { return sizeof *this + (job ? job_bytes(*job) : size); }
};

/// For a malformed line, the returned request has `problem` set. `json` is only a buffer to reuse.
ClientRequest decode_request(const Line& line, const Job& defaults, JsonReader& json);
/// Empties `request`. A large one is freed on another thread.
void discard_request(std::optional<ClientRequest>& request);
/// Reads the keys of `hello`.
Status parse_origin(JsonValue object, ClientOptions& origin);

}  // namespace ringfence
