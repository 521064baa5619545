#include "core/wire/requests.hpp"

#include "core/job/keys.hpp"
#include "core/wire/packing.hpp"

namespace ringfence {

// Each `members` list serves both packing and unpacking, so the two cannot drift apart.
void members(auto& each, Is<Job> auto& job) {
  for_each_key([&](const auto& key) {
    if (!key.traits.supervisor_only) each(job.*key.member);
  });
}
void members(auto& each, Is<GivenFile> auto& m) { all_of(each, m, m.content, m.executable); }
void members(auto& each, Is<Mount> auto& m) { all_of(each, m, m.from, m.to, m.access); }
void members(auto& each, Is<Layer> auto& l) { all_of(each, l, l.from, l.to); }
void members(auto& each, Is<FileToPlace> auto& m) { all_of(each, m, m.path, m.size, m.executable); }
void members(auto& each, Is<UserIds> auto& m) { all_of(each, m, m.user, m.group); }
void members(auto& each, Is<SandboxSpec> auto& m) {
  all_of(each, m, m.host_network, m.controllers, m.loopback, m.user, m.is_watched, m.proxy_ports,
         m.template_name, m.joins_cgroup);
}
void members(auto& each, Is<Account> auto& m) {
  all_of(each, m, m.passwd_line, m.group_line, m.home);
}
void members(auto& each, Is<ChooseJail> auto& m) { all_of(each, m, m.jail); }
void members(auto& each, Is<Configure> auto& m) {
  all_of(each, m, m.jail, m.strict, m.cgroup, m.user_home, m.protect, m.watches_protected,
         m.job_open_files, m.spawning_thread, m.account, m.jail_was_named, m.reuses_sandboxes,
         m.systemd_scope);
}
void members(auto& each, Is<MakeSandbox> auto& m) { all_of(each, m, m.sandbox, m.spec); }
void members(auto& each, Is<Launch> auto& m) {
  all_of(each, m, m.job, m.environment, m.routes, m.descriptors, m.has_cwd, m.files,
         m.directory_alias, m.home, m.wanted_hints, m.cpus, m.terminal_size, m.umask, m.protect,
         m.audit_id, m.audit_key, m.gets_trust, m.running_jobs, m.has_expect);
}
void members(auto& each, Is<Stop> auto& m) { all_of(each, m, m.cause, m.grace); }
void members(auto& each, Is<Suspend> auto& m) { all_of(each, m, m.suspended); }
void members(auto& each, Is<Resize> auto& m) { all_of(each, m, m.size); }
void members(auto& each, Is<SendSignal> auto& m) { all_of(each, m, m.number); }
void members(auto& each, Is<Indirect> auto& m) { all_of(each, m); }

namespace {

template <std::size_t Index = 0>
std::optional<Request> unpack_request(std::size_t type, std::string_view bytes) {
  if constexpr (Index == std::variant_size_v<Request>) {
    return std::nullopt;
  } else {
    if (type != Index) return unpack_request<Index + 1>(type, bytes);
    return unpack<std::variant_alternative_t<Index, Request>>(bytes);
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
  if (bytes.empty()) return std::nullopt;
  return unpack_request(static_cast<std::uint8_t>(bytes[0]), bytes.substr(1));
}

}  // namespace ringfence
