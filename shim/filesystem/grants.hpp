// Works out what one job may reach, as data that either jail can apply.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/wire/requests.hpp"
#include "shim/filesystem/paths.hpp"
#include "shim/jail/host.hpp"

namespace ringfence {

enum class Access : unsigned char {
  read,           ///< And execute.
  write_no_exec,  ///< And read. Only the shim on its own grants this.
  write,          ///< And read and execute.
  hide,           ///< Withheld, or the job does not start.
  protect,        ///< Withheld where the jail can.
};

inline bool is_writable(Access access) {
  return access == Access::write || access == Access::write_no_exec;
}
inline bool is_withheld(Access access) {
  return access == Access::hide || access == Access::protect;
}

struct Grant {
  Place place;
  Access access = Access::read;
};

struct GrantPlan {
  /// By path, so a folder comes before what it holds. None repeats what one above it gives.
  std::map<std::string, Grant, std::less<>> grants;
  std::map<std::string, std::string> links;       ///< Symlinks through which grants were named.
  std::vector<std::string> untrusted;             ///< The folders that this job can write.
  std::string start;                              ///< Where it starts; empty for its private home.
  Fallible<std::string> program = std::string();  ///< What to execute.
  std::vector<std::string> refusals;

  /// The grant at `path`, or the nearest above it.
  const Grant* covering(std::string_view path) const;
};

Fallible<GrantPlan> plan_grants(const Host& host, const Launch& launch, const CellSpec& spec);

}  // namespace ringfence
