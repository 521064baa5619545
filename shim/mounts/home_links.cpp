#include "shim/mounts/home_links.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "core/view/view.hpp"

namespace ringfence {

Fallible<> make_home_links(const Links& links, const std::string& home) {
  if (links.empty()) return Ok{};
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  for (const auto& [planned, target] : links) {
    const std::string path = moved_path(planned, kPrivateHome, home);
    const auto directory = make_directories(root.get(), std::string(parent_path(path)), S_IRWXU);
    const std::string name(last_name(path));
    if (directory && symlinkat(target.c_str(), directory->get(), name.c_str()) == 0) continue;
    // A directory that holds a mount is read-only, so nothing can vanish in it.
    const int code = directory ? errno : directory.error().code;
    if (code != EROFS) return os_error(Stage::scratch, "make the link", path, code);
  }
  return Ok{};
}

bool holds_only_home_links(const Links& links, const std::string& home) {
  const auto entries = list_directory(AT_FDCWD, home, O_NOATIME);
  return entries && entries->size() == links.size() &&
         std::ranges::all_of(*entries, [&](const DirectoryEntry& entry) {
           const auto wanted = links.find(join_path(kPrivateHome, entry.name));
           const auto target = read_link(AT_FDCWD, join_path(home, entry.name));
           return wanted != links.end() && target && *target == wanted->second;
         });
}

}  // namespace ringfence
