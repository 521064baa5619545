// The texts of /etc/passwd, group, hosts and nsswitch.conf as a job needs them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ringfence {

/// The line for an id, from either file.
std::optional<std::string_view> line_for_id(std::string_view text, std::uint32_t id);
/// With `spare` added, unless it has a line for `id`.
std::string with_line_for(std::string text, std::uint32_t id, std::string_view spare);
/// With another home directory in the line for `user`.
std::string with_home(std::string passwd, std::uint32_t user, std::string_view home);

/// To add to /etc/hosts. Empty if there is no name, or no line could hold it.
std::string hosts_line_for(const std::string& hostname);
/// With hosts looked up in their file and then by DNS, and nowhere else.
std::string with_hosts_from_dns(const std::string& nsswitch);

}  // namespace ringfence
