#pragma once

#include <unistd.h>
#include <cstdint>
#include <optional>
#include <string>

namespace ringfence {

/// What a job means to do with a path.
enum class Want : std::uint8_t {
  look,  ///< Only to learn that it is there.
  read,  ///< Or to list it.
  execute,
  connect,
  // The rest would change something.
  retouch,  ///< Its mode or its times.
  change,   ///< The contents of one that exists.
  save,     ///< The same, or to make it.
  add,      ///< A name that is not taken.
  replace,  ///< A name, taken or not.
  remove,
};

struct Wish {
  Want want = Want::look;
  std::string path;
  std::string folder;   ///< In the job's view. Where a relative path starts.
  bool follows = true;  ///< A symlink at its end.

  bool is_relative() const { return !path.starts_with('/'); }
};

/// The permission that a wish takes.
struct Permission {
  int mode = F_OK;
  bool of_folder = false;  ///< It is needed of the folder that holds the path.
};

/// Empty if the wish must fail whatever is permitted.
inline std::optional<Permission> permission_for(Want want, bool exists) {
  constexpr Permission kOfFolder{W_OK | X_OK, true};
  if (want == Want::replace || (!exists && (want == Want::save || want == Want::add)))
    return kOfFolder;
  if (!exists || want == Want::add) return std::nullopt;
  if (want == Want::remove) return kOfFolder;
  if (want == Want::look || want == Want::retouch) return Permission{F_OK};
  return Permission{want == Want::read ? R_OK : want == Want::execute ? X_OK : W_OK};
}

}  // namespace ringfence
