#include "tools/serve/owed_results.hpp"

#include <algorithm>
#include <utility>

#include "core/support/json_reader.hpp"

namespace ringfence {

// A record may be too large to parse, so this reads only as far as the id.
std::string OwedResults::pass(std::string_view bytes) {
  constexpr std::string_view kResult = R"({"event":"result","id":)";
  std::string ready;
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, std::min(bytes.find('\n'), bytes.size()) + 1);
    bytes.remove_prefix(part.size());
    (skips_line_ ? ready : line_start_) += part;
    if (line_start_.size() > kResult.size()) {
      const std::string_view id = std::string_view(line_start_).substr(kResult.size());
      const bool is_result = line_start_.starts_with(kResult);
      const std::size_t length = is_result ? json_string_length(id) : 0;
      JsonReader json;
      if (const auto value = json.parse(length > 0 ? id.substr(0, length) : "0");
          value && value->string())
        ids_.erase(std::string(*value->string()));
      skips_line_ = !is_result || length > 0;
    }
    if (skips_line_ || part.ends_with('\n')) ready += std::exchange(line_start_, {});
    if (part.ends_with('\n')) skips_line_ = false;
  }
  return ready;
}

}  // namespace ringfence
