#include "shim/proxy/audit_log.hpp"

#include "core/os/os.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/timestamp.hpp"

namespace ringfence {
namespace {

/// How long a write may wait if the log is a pipe with a slow reader.
constexpr auto kAuditTimeout = std::chrono::seconds(2);

std::string audit_line(const AuditedJob& job, const Decision& decision) {
  const Ruling& ruling = decision.ruling;
  JsonWriter json;
  json.open('{')
      .field("time", format_timestamp(timestamp_now()))
      .field("id", job.id)
      .field("key", job.key);
  json.field("host", decision.host).field("port", decision.port).field("allowed", ruling.allowed);
  json.field("rule", ruling.rule.empty() ? std::nullopt : std::optional(ruling.rule));
  for (const auto& [name, text] : {std::pair{"method", &decision.method},
                                   {"path", &decision.path},
                                   {"reason", &ruling.reason}}) {
    if (!text->empty()) json.field(name, *text);
  }
  return json.close('}').take() + '\n';
}

}  // namespace

Fallible<> AuditLog::add(const AuditedJob& job, const Decision& decision) {
  if (!file_) return Ok{};
  const auto due = clock_now() + kAuditTimeout;
  const std::scoped_lock lock(mutex_);
  // If a full disk cut the last line short, end it first, so that this line stays valid.
  std::string rest = (is_mid_line_ ? "\n" : "") + audit_line(job, decision);
  while (!rest.empty()) {
    const ssize_t written = write(file_.get(), rest.data(), rest.size());
    const int code = errno;
    if (written > 0) {
      is_mid_line_ = rest[static_cast<std::size_t>(written) - 1] != '\n';
      rest.erase(0, static_cast<std::size_t>(written));
    } else if (const auto left = due - clock_now();
               code != EAGAIN || left.count() <= 0 || !wait_for(file_.get(), POLLOUT, left)) {
      return os_error(Stage::proxy, "write the audit log", path_, code);
    }
  }
  return Ok{};
}

}  // namespace ringfence
