#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/support/json_reader.hpp"
#include "ringfence/job.hpp"
#include "tools/input/line_reader.hpp"

namespace ringfence {

struct ClientRequest {
  std::optional<std::string> id;
  std::optional<Job> job;  ///< Without one, and without a problem, it is a cancel.
  std::optional<Error> problem;
  std::size_t size = 0;

  std::size_t weight() const { return sizeof *this + (job ? job_bytes(*job) : size); }
};

/// Turns one client's lines into its requests.
class RequestDecoder {
 public:
  explicit RequestDecoder(const Job& defaults) : defaults_(defaults) {}

  /// A bad line gives a request with a problem.
  ClientRequest decode(const Line& line);

 private:
  Status parse(std::string_view line, ClientRequest& request);
  Status parse_submit(JsonValue object, ClientRequest& request);

  const Job& defaults_;
  JsonReader json_{kMostRequestValues};
  std::uint64_t submits_ = 0;
};

}  // namespace ringfence
