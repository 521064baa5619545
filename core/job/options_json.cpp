#include "core/record/names.hpp"
#include "core/support/json_reader.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "ringfence/supervisor.hpp"

namespace ringfence {
namespace {

constexpr std::array<std::string_view, 18> kOptionKeys{
    "concurrency", "queue_limit",    "launchers",    "jail",      "backend",
    "strict",      "shim",           "cgroup",       "protect",   "job_open_files",
    "self_exec",   "queue_bytes",    "hints",        "resources", "memory_budget",
    "audit",       "upstream_proxy", "systemd_scope"};

template <class Target, class Found>
Status take(Target& target, const std::optional<Found>& found, std::string_view expected) {
  if (!found) return bad_input("expected " + std::string(expected));
  target = Target(*found);
  return Ok{};
}

template <class Target>
Status take_count(Target& target, JsonValue value) {
  return take(target, to_number<std::uint64_t>(value.to_json()), "a whole number");
}

Status take_resources(decltype(Options::resources)& resources, JsonValue value) {
  constexpr std::string_view kExpected = R"(lists of texts, as in {"gpu":["0","1"]})";
  if (!value.is_object()) return bad_input("expected " + std::string(kExpected));
  for (const auto& [name, items] : value.members())
    RF_CHECK(take(resources[std::string(name)], items.strings(), kExpected));
  return Ok{};
}

Status read_option(Options& options, std::string_view name, JsonValue value) {
  if (name == "concurrency") return take_count(options.concurrency, value);
  if (name == "queue_limit") return take_count(options.queue_limit, value);
  if (name == "queue_bytes") return take_count(options.queue_bytes, value);
  if (name == "launchers") return take_count(options.launchers, value);
  if (name == "job_open_files") return take_count(options.job_open_files, value);
  if (name == "memory_budget") return take_count(options.memory_budget, value);
  if (name == "resources") return take_resources(options.resources, value);
  if (name == "strict") return take(options.strict, value.boolean(), "true or false");
  if (name == "hints") return take(options.hints, value.boolean(), "true or false");
  if (name == "self_exec") return take(options.self_exec, value.boolean(), "true or false");
  if (name == "systemd_scope") return take(options.systemd_scope, value.boolean(), "true or false");
  if (name == "shim") return take(options.shim, value.string(), "a path");
  if (name == "cgroup") return take(options.cgroup, value.string(), "a path");
  if (name == "audit") return take(options.audit, value.string(), "a path");
  if (name == "upstream_proxy") return take(options.upstream_proxy, value.string(), "a URL");
  if (name == "protect") return take(options.protect, value.strings(), "a list of paths");
  if (name == "jail") {
    return take(options.jail, from_name<Jail>(value.string()), "auto, namespace, landlock or none");
  }
  if (name == "backend") {
    return take(options.backend, from_name<Backend>(value.string()), "auto, io_uring or epoll");
  }
  return bad_input("unknown key; " + guess_among(name, kOptionKeys));
}

}  // namespace

Result<Options> parse_options(std::string_view json) {
  JsonReader reader;
  Options options;
  for (const auto& [name, value] : RF_TRY(reader.parse_object(json)).members()) {
    if (auto read = read_option(options, name, value); !read) {
      return within(printable(name), read.error());
    }
  }
  return options;
}

}  // namespace ringfence
