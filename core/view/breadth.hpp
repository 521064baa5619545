#pragma once

#include <string_view>
#include "core/support/command_words.hpp"
#include "core/support/path.hpp"

namespace ringfence {

/// Whether a folder holds so much, or so much that is private, that only its user should grant it.
inline bool is_too_much_to_offer(std::string_view folder, std::string_view home) {
  if (is_within(home, folder)) return true;
  if (parent_path(folder) == home)
    return is_among(last_name(folder), ".config .local .ssh .gnupg .aws .cargo .docker .kube");
  if (parent_path(parent_path(folder)) == home && folder.ends_with("/.local/share")) return true;
  return parent_path(folder) == "/home" ||
         is_among(folder,
                  "/ /home /root /tmp /etc /usr /dev /dev/shm /run /var /var/tmp /var/run /var/lib "
                  "/sys /proc");
}

}  // namespace ringfence
