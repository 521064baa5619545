#include "shim/explain/observer.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <algorithm>
#include "core/os/os.hpp"
#include "core/view/interpreter.hpp"
#include "shim/explain/path_calls.hpp"
#include "shim/explain/withheld_calls.hpp"

namespace ringfence {

namespace {

constexpr std::size_t kMostRemembered = 8192;

}  // namespace

Fallible<CallTrap> Observer::trap_for(const Host& host, const SandboxSpec& spec,
                                      const Launch& launch) {
  // Watch exit_group too, since an interrupted call is noticed only when a later call arrives.
  std::vector<long> watched{SYS_bind, SYS_connect, SYS_sendto, SYS_exit_group};
  for (const PathCall& call : path_calls()) watched.push_back(call.number);
  if (geteuid() == 0) std::ranges::copy(privileged_calls(), std::back_inserter(watched));
  FilterProgram jail = host.filter_for(spec);
  if (!launch.cpus.empty()) jail = chain_filters(std::move(jail), cpu_lock_filter());
  if (host.guards_metadata) jail = chain_filters(std::move(jail), metadata_filter());
  return CallTrap::create(std::move(jail), watched);
}

void Observer::examine(const seccomp_notif& notice, bool is_refused) {
  const seccomp_data& call = notice.data;
  const CallingThread caller{context_.proc, static_cast<pid_t>(notice.pid)};
  if (is_refused) {
    note(examine_refused_call(context_.host, spec_, call));
  } else if (call.nr == SYS_bind || call.nr == SYS_connect || call.nr == SYS_sendto) {
    note_address(caller, call);
  } else {
    note_paths(caller, call);
    note(examine_privileged_call(spec_.user.value_or(UserIds{0, getegid()}), call));
  }
}

void Observer::note(const std::optional<DeniedAccess>& denied) {
  if (denied) denials_.add(*denied);
}

bool Observer::is_new(const PathAccess& access) {
  if (examined_.size() >= kMostRemembered) examined_.clear();
  const std::string key = static_cast<char>(access.kind) + access.directory +
                          (access.follows ? '\0' : '\1') + access.path;
  return examined_.insert(std::hash<std::string>()(key)).second;
}

void Observer::note_making(const CallingThread& caller, const PathAccess& access) {
  const auto missed = examiner_.examine({AccessKind::look, access.path, access.directory, false});
  const bool was_looked_for = missed && denials_.forget_reading(missed->target);
  const auto seen = context_.find(join_path(access.directory, access.path), false);
  if (access.kind != AccessKind::add || !seen || seen->mode ||
      context_.allows(AccessKind::add, *seen))
    return;
  // The job cannot create this name. It may be trying only because the host's file is not visible.
  const std::string& target = missed ? missed->target : seen->path;
  const auto place = host_allows(context_.host, AccessKind::look, target, true);
  if (place && place->is_directory()) {
    note(examiner_.examine_new_directory(target, caller.arguments()));
  } else if (was_looked_for) {
    note(examiner_.examine({AccessKind::save, access.path, access.directory}));
  }
}

bool Observer::note_access(const CallingThread& caller, const PathAccess& access) {
  if (const auto denied = examiner_.examine(access)) {
    denials_.add(*denied);
    return false;
  }
  // Git stops searching at a mount boundary, so it never asks for a repository further up.
  if (access.kind == AccessKind::look && last_name(access.path) == ".git") {
    const std::string path = normal_path(join_path(access.directory, access.path));
    if (!context_.is_scratch(path)) note(examiner_.examine_upwards(parent_path(path), ".git"));
  }
  if (access.kind == AccessKind::save || access.kind == AccessKind::add ||
      access.kind == AccessKind::replace)
    note_making(caller, access);
  return true;
}

void Observer::note_program(const std::string& path, const std::string& directory, int depth) {
  constexpr int kMostInterpreters = 5;
  const HostFiles files = context_.host.tree.files();
  const PathAccess access{AccessKind::execute, path, directory};
  const auto denied = examiner_.examine(access);
  note(denied);
  // Report the symlink's target and the interpreter now, to save the user another run.
  const auto seen = context_.find(join_path(directory, path));
  if (!seen || depth == kMostInterpreters) return;
  if (!denied && !seen->mode) return;
  std::string on_host;
  Fallible<FoundFile> place = bare_reason(ENOENT);
  for (std::string& each :
       denied ? std::vector{denied->target} : context_.view.host_paths_of(seen->path)) {
    if (!place) place = find_file({files}, on_host = std::move(each));
  }
  if (!place) return;
  if (denied && place->path != on_host) return note_program(place->path, directory, depth + 1);
  const std::string interpreter = interpreter_of(files.head_of(*place));
  if (!interpreter.empty() && is_new({AccessKind::execute, interpreter, directory}))
    note_program(interpreter, directory, depth + 1);
}

void Observer::note_paths(const CallingThread& caller, const seccomp_data& call) {
  const std::vector<PathAccess> accesses = caller.accesses_in(call);
  if (accesses.size() == 1 && is_new(accesses[0])) {
    if (accesses[0].kind == AccessKind::execute)
      return note_program(accesses[0].path, accesses[0].directory);
    note_access(caller, accesses[0]);
  } else if (accesses.size() == 2) {
    const auto source = context_.find(join_path(accesses[0].directory, accesses[0].path), false);
    const bool has_source = note_access(caller, accesses[0]);
    if (has_source && (!source || !source->mode)) return;  // The source is missing outside too.
    if (note_access(caller, accesses[1]) && has_source)
      note(examiner_.examine_crossing(accesses[0], accesses[1]));
  }
}

void Observer::note_address(const CallingThread& caller, const seccomp_data& call) {
  using Kind = Endpoint::Kind;
  const auto arguments = std::span(call.args).subspan(call.nr == SYS_sendto ? 4 : 1);
  const auto endpoint = parse_endpoint(caller.bytes_at(
      arguments[0],
      std::min<std::size_t>(static_cast<socklen_t>(arguments[1]), sizeof(sockaddr_storage))));
  if (!endpoint) return;
  const bool binds = call.nr == SYS_bind;
  if (endpoint->kind == Kind::path) {
    const PathAccess access{binds ? AccessKind::add : AccessKind::connect, endpoint->name,
                            caller.directory_at(AT_FDCWD).value_or("/")};
    const std::string path = normal_path(join_path(access.directory, access.path));
    if (binds && bound_.size() < kMostRemembered) bound_.insert(path);
    if ((binds || !bound_.contains(path)) && is_new(access)) note_access(caller, access);
    return;
  }
  const bool is_abstract = endpoint->kind == Kind::abstract;
  const std::string own_name = is_abstract ? endpoint->name : std::to_string(endpoint->port);
  if (binds && bound_.size() < kMostRemembered) bound_.insert(own_name);
  if (binds && !is_abstract && spec_.proxy_ports.contains(endpoint->port))
    return denials_.add({"syscall", "bind to port " + own_name + ", which an --allow rule takes"});
  const bool is_scoped = is_abstract && context_.host.landlock >= kLandlockScopes;
  if (binds || (spec_.host_network && !is_scoped) || !is_new({AccessKind::connect, endpoint->name}))
    return;
  if (endpoint->kind != Kind::remote && (bound_.contains(own_name) || !host_listens_at(*endpoint)))
    return;
  if (!spec_.is_proxied())
    return denials_.add({"connect", endpoint->name, {is_scoped ? "" : "--net host"}});
  // The proxy reports all other connections.
  if (is_abstract) denials_.add({"connect", endpoint->name});
}

bool Observer::host_listens_at(const Endpoint& endpoint) const {
  const auto table = [&](const char* name) {
    auto text =
        read_file(context_.host.tree.root.get(),
                  "proc/" + std::to_string(context_.host.supervisor.process) + "/net/" + name);
    return text ? std::move(*text) : std::string();
  };
  if (endpoint.kind == Endpoint::Kind::abstract)
    return table("unix").find(' ' + endpoint.name + '\n') != std::string::npos;
  return std::ranges::any_of(std::array{"tcp", "tcp6", "udp", "udp6"}, [&](const char* name) {
    return has_listener_on(table(name), endpoint.port);
  });
}

}  // namespace ringfence
