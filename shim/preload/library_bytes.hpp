#pragma once

#include <string_view>

namespace ringfence {

/// The shared library that is built from library/, for the keeper to write out.
std::string_view template_library();

}  // namespace ringfence
