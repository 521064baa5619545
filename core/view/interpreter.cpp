#include "core/view/interpreter.hpp"

#include <elf.h>
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>

#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {

namespace {

template <class T>
std::optional<T> struct_at(std::string_view bytes, std::uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return std::nullopt;
  T value{};
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

}  // namespace

std::string interpreter_of(std::string_view head) {
  if (head.starts_with("#!")) {
    head.remove_prefix(std::min(head.find_first_not_of(" \t", 2), head.size()));
    return std::string(head.substr(0, head.find_first_of(" \t\n")));
  }
  const auto header = struct_at<Elf64_Ehdr>(head, 0);
  if (!header || !head.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64) return {};
  for (std::size_t index = 0; index < header->e_phnum; ++index) {
    const auto segment = struct_at<Elf64_Phdr>(head, header->e_phoff + index * sizeof(Elf64_Phdr));
    if (segment && segment->p_type == PT_INTERP && segment->p_offset < head.size()) {
      head.remove_prefix(segment->p_offset);
      return std::string(head.substr(0, head.find('\0')));
    }
  }
  return {};
}

std::string script_runner_of(std::string_view head) {
  if (!head.starts_with("#!")) return {};
  for (const std::string_view word : split(trim(head.substr(2, head.find('\n') - 2)), ' ')) {
    const bool is_for_env = word.starts_with('-') || word.find('=') != std::string_view::npos;
    if (last_name(word) != "env" && !is_for_env) return std::string(word);
  }
  return {};
}

}  // namespace ringfence
