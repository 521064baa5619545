#include "tools/cli/file_endings.hpp"

#include <strings.h>

#include <array>
#include <string>
#include <utility>

#include "core/support/text.hpp"
#include "tools/io/console.hpp"

namespace ringfence {

std::optional<std::string> ignored_ending(std::string_view path, std::string_view written,
                                          std::string_view command) {
  constexpr std::array<std::pair<const char*, std::string_view>, 8> kForms{{{"html", "html"},
                                                                            {"htm", "html"},
                                                                            {"csv", "csv"},
                                                                            {"tsv", "csv"},
                                                                            {"xml", "junit"},
                                                                            {"json", "json"},
                                                                            {"tex", "latex"},
                                                                            {"md", "markdown"}}};
  if (path.find('.') == std::string_view::npos) return std::nullopt;
  const std::string ending(path.substr(path.rfind('.') + 1));
  const bool is_bench = command.ends_with("bench");
  for (const auto& [known, form] : kForms) {
    if (strcasecmp(ending.c_str(), known) != 0 || form == written) continue;
    if ((is_bench && is_among(form, "junit latex")) || (form == "json" && written == "trace"))
      break;
    return quote(path) + " gets " + std::string(written) + ", whatever its name; for " +
           std::string(form) + ", use " + std::string(command) +
           (is_bench && form != "html" ? " --export-" : " --") + std::string(form);
  }
  return std::nullopt;
}

void note_ignored_ending(std::string_view path, std::string_view written,
                         std::string_view command) {
  if (const auto note = ignored_ending(path, written, command)) say(*note);
}

}  // namespace ringfence
