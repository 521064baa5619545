#pragma once

#include <string_view>
#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {

/// Whether a file or directory of this name is for passwords, tokens or keys.
inline bool names_credentials(std::string_view name) {
  return name.starts_with("credentials") ||
         is_among(name,
                  ".condarc condarc .mambarc .npmrc npmrc .netrc .env .pypirc pip.conf "
                  ".git-credentials .ssh .gnupg .aws .kube");
}

/// Whether a path lies in one of the places in the user's home that hold keys and passwords.
inline bool is_among_secrets(std::string_view path, std::string_view home) {
  if (home.empty() || !is_beneath(path, home)) return false;
  while (parent_path(path).size() > home.size()) path = parent_path(path);
  return is_among(last_name(path), ".ssh .gnupg .aws .kube .netrc .git-credentials .pypirc");
}

/// Whether a directory is too broad for `read_cwd` to grant. `home` may be empty.
inline bool is_too_broad(std::string_view directory, std::string_view home) {
  return is_among(directory, "/ /tmp /dev /dev/shm") || is_within(directory, "/proc") ||
         (!home.empty() && is_within(home, directory));
}

/// Whether a directory is too large or too private for Ringfence to grant or suggest unasked.
inline bool is_too_broad_to_suggest(std::string_view directory, std::string_view home) {
  if (is_too_broad(directory, home) || is_among_secrets(directory, home)) return true;
  if (parent_path(directory) == home)
    return is_among(last_name(directory), ".config .local .cargo .docker");
  if (parent_path(parent_path(directory)) == home && directory.ends_with("/.local/share"))
    return true;
  return parent_path(directory) == "/home" ||
         is_among(directory, "/home /root /etc /usr /run /var /var/tmp /var/run /var/lib /sys");
}

}  // namespace ringfence
