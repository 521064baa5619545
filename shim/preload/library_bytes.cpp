#include "shim/preload/library_bytes.hpp"

namespace ringfence {

std::string_view template_library() {
  static constexpr unsigned char kBytes[] = {
#include "template_library.inc"
  };
  return {reinterpret_cast<const char*>(kBytes), sizeof kBytes};
}

}  // namespace ringfence
