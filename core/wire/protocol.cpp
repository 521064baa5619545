#include "core/wire/protocol.hpp"

#include <cstring>
#include <type_traits>

#include "core/support/json_writer.hpp"

namespace ringfence {
namespace {

// In the order of `Feature`.
constexpr std::array<std::string_view, 26> kFeatureNames{"user_namespace",   "mount_namespace",
                                                         "pid_namespace",    "ipc_namespace",
                                                         "uts_namespace",    "network_namespace",
                                                         "landlock",         "seccomp",
                                                         "no_capabilities",  "no_new_privs",
                                                         "cgroup_memory",    "cgroup_pids",
                                                         "cgroup_cpu_time",  "rlimits",
                                                         "filesystem",       "network",
                                                         "loopback",         "private_tmp",
                                                         "tmp_size",         "file_metadata",
                                                         "truncation",       "cross_folder_rename",
                                                         "signals",          "process_visibility",
                                                         "abstract_sockets", "results_file"};
static_assert(kFeatureNames.size() == static_cast<std::size_t>(Feature::results_file) + 1);

template <class T, class Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

// One list of members serves both directions, so they cannot drift apart.
void members(auto& each, Is<Configure> auto& m) {
  each(m.jail, m.strict, m.cgroup, m.user_home, m.protect, m.job_open_files);
}
void members(auto& each, Is<MakeCell> auto& m) {
  each(m.cell, m.kind.host_network, m.kind.memory, m.kind.pids, m.kind.cpu_time);
}
void members(auto& each, Is<Launch> auto& m) {
  for (auto* route : {&m.in, &m.out, &m.err}) each(route->passed, route->captured, route->file);
  each(m.argv, m.env, m.cwd, m.read, m.write, m.mkdir, m.hide, m.read_cwd, m.network_denied,
       m.report_start, m.cpu_time, m.memory, m.pids, m.file_size, m.open_files, m.address_space,
       m.tmp_size, m.output_max, m.cpu);
}
void members(auto& each, Is<Stop> auto& m) { each(m.cause, m.grace); }
void members(auto& each, Is<Suspend> auto& m) { each(m.suspended); }
void members(auto& /*each*/, Is<Indirect> auto& /*m*/) {}

struct Packer {
  std::string bytes;

  void operator()(const auto&... values) { (put(values), ...); }
  template <class T>
  void put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void put(const std::string& text) {
    put(text.size());
    bytes += text;
  }
  void put(const std::vector<std::string>& texts) {
    put(texts.size());
    for (const std::string& text : texts) put(text);
  }
  template <class T>
  void put(const std::optional<T>& maybe) {
    put(maybe.has_value());
    if (maybe) put(*maybe);
  }
};

struct Unpacker {
  std::string_view bytes;
  bool intact = true;

  void operator()(auto&... values) { (get(values), ...); }
  std::string_view take(std::size_t count) {
    intact = intact && count <= bytes.size();
    const std::string_view taken = intact ? bytes.substr(0, count) : std::string_view();
    bytes.remove_prefix(taken.size());
    return taken;
  }
  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }
  template <class T>
  void get(T& value) {
    const std::string_view taken = take(sizeof value);
    if (intact) std::memcpy(static_cast<void*>(&value), taken.data(), sizeof value);
  }
  void get(bool& value) { value = next<std::uint8_t>() != 0; }
  void get(std::string& text) { text = take(next<std::size_t>()); }
  void get(std::vector<std::string>& texts) {
    for (auto count = next<std::size_t>(); intact && count > 0; --count) get(texts.emplace_back());
  }
  template <class T>
  void get(std::optional<T>& maybe) {
    if (next<bool>()) maybe = next<T>();
  }
};

template <std::size_t Index = 0>
std::optional<Request> unpack(std::size_t type, Unpacker& unpacker) {
  if constexpr (Index == std::variant_size_v<Request>) {
    return std::nullopt;
  } else {
    if (type != Index) return unpack<Index + 1>(type, unpacker);
    std::variant_alternative_t<Index, Request> request;
    members(unpacker, request);
    if (!unpacker.intact || !unpacker.bytes.empty()) return std::nullopt;
    return request;
  }
}

}  // namespace

std::string encode_request(const Request& request) {
  Packer packer;
  packer.bytes.reserve(1024);
  packer.put(static_cast<std::uint8_t>(request.index()));
  std::visit([&](const auto& message) { members(packer, message); }, request);
  return std::move(packer.bytes);
}

std::optional<Request> decode_request(std::string_view bytes) {
  Unpacker unpacker{bytes};
  const auto type = unpacker.next<std::uint8_t>();
  return unpack(type, unpacker);
}

std::vector<std::string> Features::names() const {
  std::vector<std::string> found;
  for (std::size_t index = 0; index < kFeatureNames.size(); ++index) {
    if ((bits >> index & 1U) != 0) found.emplace_back(kFeatureNames.at(index));
  }
  return found;
}

std::string encode_frame(const Frame& frame) {
  const Report& report = frame.report;
  JsonWriter json;
  const auto number = [&](std::string_view name, auto value) {
    if (value != decltype(value){}) json.field(name, value);
  };
  const auto time = [&](std::string_view name, std::optional<Duration> value) {
    if (value) json.field(name, value->count());
  };
  json.open('{').field("frame", kFrameNames.at(static_cast<std::size_t>(frame.kind)));
  number("number", frame.number);
  if (report.fault) {
    json.field("stage", stage_name(report.fault->stage)).field("errno", report.fault->code);
    json.field("scope", static_cast<int>(report.fault->scope));
    json.field("message", report.fault->message);
  }
  number("reusable", report.reusable);
  number("stop", static_cast<int>(report.stop));
  if (report.limit) json.field("limit", static_cast<int>(*report.limit));
  number("exit_code", report.exit_code);
  number("signal", report.signal);
  time("started", report.started);
  time("epoch", report.started_since_epoch);
  time("wall", report.wall);
  time("user", report.user);
  time("sys", report.sys);
  number("max_rss", report.max_rss);
  number("peak", report.memory_peak);
  number("out", report.out_bytes);
  number("err", report.err_bytes);
  number("enforced", report.enforced.bits);
  number("unenforced", report.unenforced.bits);
  if (!report.refusals.empty()) json.field("refusals", report.refusals);
  return json.close('}').take() + '\n';
}

}  // namespace ringfence
