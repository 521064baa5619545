#pragma once

#include <cstdint>
#include <optional>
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
    run,
    control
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

  std::size_t weight() const { return sizeof *this + (job ? job_bytes(*job) : size); }
};

/// Turns one client's lines into its requests.
class RequestDecoder {
 public:
  explicit RequestDecoder(const Job& defaults) : defaults_(defaults) {}

  /// For a malformed line, the returned request has `problem` set.
  ClientRequest decode(const Line& line);

 private:
  Status parse(std::string_view line, ClientRequest& request);
  Status parse_submit(JsonValue object, ClientRequest& request);

  const Job& defaults_;
  JsonReader json_{kMostRequestValues};
  std::uint64_t submits_ = 0;
};

}  // namespace ringfence
