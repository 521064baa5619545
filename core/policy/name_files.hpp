// Edits the text of /etc/passwd, group, hosts and nsswitch.conf so that it is right for a job.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ringfence {

/// Finds the line for a user or group id in the text of /etc/passwd or /etc/group.
std::optional<std::string_view> line_for_id(std::string_view text, std::uint32_t id);
/// Appends the line `spare`, unless `text` already has a line for `id`.
std::string with_line_for(std::string text, std::uint32_t id, std::string_view spare);
/// Replaces the home directory in the line for `user`.
std::string with_home(std::string passwd, std::uint32_t user, std::string_view home);

/// The line to append to /etc/hosts. Empty if the name is empty, or has white space or a '#'.
std::string hosts_line_for(const std::string& hostname);
/// Replaces the `hosts` line, so that names are looked up only in /etc/hosts and then by DNS.
std::string with_hosts_from_dns(const std::string& nsswitch);

}  // namespace ringfence
