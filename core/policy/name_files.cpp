#include "core/policy/name_files.hpp"

#include <algorithm>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

/// Returns a colon-separated field. If there are too few, returns an empty view at the line's end.
std::string_view field_at(std::string_view line, int index) {
  for (; index > 0; --index) line.remove_prefix(std::min(line.find(':'), line.size() - 1) + 1);
  return line.substr(0, line.find(':'));
}

}  // namespace

std::optional<std::string_view> line_for_id(std::string_view text, std::uint32_t id) {
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with('#') && to_number<std::uint32_t>(field_at(line, 2)) == id) return line;
  }
  return std::nullopt;
}

std::string with_line_for(std::string text, std::uint32_t id, std::string_view spare) {
  if (spare.empty() || line_for_id(text, id)) return text;
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return (text += spare) += '\n';
}

std::string with_home(std::string passwd, std::uint32_t user, std::string_view home) {
  const auto line = line_for_id(passwd, user);
  if (!line || std::ranges::count(*line, ':') != 6) return passwd;
  const std::string_view old = field_at(*line, 5);
  return passwd.replace(static_cast<std::size_t>(old.data() - passwd.data()), old.size(), home);
}

std::string hosts_line_for(const std::string& hostname) {
  if (hostname.empty() || hostname.find_first_of(" \t\n#") != std::string::npos) return {};
  return "\n127.0.1.1\t" + hostname + '\n';
}

std::string with_hosts_from_dns(const std::string& nsswitch) {
  std::string text;
  for (const std::string_view line : split(nsswitch, '\n')) {
    if (trim(line.substr(0, line.find(':'))) != "hosts") (text += line) += '\n';
  }
  return text + "hosts: files dns\n";
}

}  // namespace ringfence
