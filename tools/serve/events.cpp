#include "tools/serve/events.hpp"

#include <cerrno>

#include "core/support/fault.hpp"

namespace ringfence {
namespace {

std::string_view code_of_refusal(const Error& error) {
  if (failed_at(error, Stage::results)) return "unavailable";
  switch (error.code) {
    case EAGAIN:
    case EMFILE:
      return "busy";
    case EEXIST:
      return "duplicate_id";
    case ESRCH:
      return "unknown_id";
    case ENOTCONN:
      return "not_started";
    case ERESTART:
      return "restarting";
    case ESHUTDOWN:
      return "closing";
    default:
      return "bad_request";
  }
}

}  // namespace

std::string error_event(const std::optional<std::string>& id, std::string_view code,
                        std::string_view message) {
  return end_event(start_event("error", id).field("error", code).field("message", message));
}

std::string error_event(const std::optional<std::string>& id, const Error& error) {
  return error_event(id, code_of_refusal(error), error.message);
}

}  // namespace ringfence
