#pragma once

#include <filesystem>
#include <string>

#include "core/support/path.hpp"

namespace ringfence {

/// An absolute path without symlinks, as far as it exists.
inline std::string resolved_path(const std::string& path) {
  std::error_code ignored;
  const auto whole = std::filesystem::absolute(path.empty() ? "." : path, ignored);
  const auto real = std::filesystem::weakly_canonical(whole, ignored);
  return normal_path((real.empty() ? whole : real).native());
}

}  // namespace ringfence
