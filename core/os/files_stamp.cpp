#include "core/os/files_stamp.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/hash_set.hpp"

namespace ringfence {
namespace {

/// The depth is limited because each level of directories holds a descriptor open.
constexpr int kDeepestLevel = 64;

std::string facts_of(int file, int depth) {
  struct stat status {};
  if (fstat(file, &status) != 0) return {};
  if (S_ISREG(status.st_mode)) {
    return std::to_string(status.st_size) + ' ' + std::to_string(status.st_mtim.tv_sec) + '.' +
           std::to_string(status.st_mtim.tv_nsec) + ';';
  }
  if (!S_ISDIR(status.st_mode)) return {};
  std::string hash = "/";
  auto entries = depth < kDeepestLevel ? list_directory(file, ".") : std::vector<DirectoryEntry>();
  if (!entries) return hash;
  std::ranges::sort(*entries, {}, &DirectoryEntry::name);
  for (const DirectoryEntry& each : *entries) {
    const auto inside = open_at(file, each.name, O_PATH | O_NOFOLLOW);
    (hash += each.name) += '/';
    if (inside) hash += facts_of(inside->get(), depth + 1);
    hash = hash_text_wide(hash);
  }
  return hash;
}

}  // namespace

void FilesSnapshot::add(int file) {
  std::string facts = facts_of(file, 0);
  if (const auto target = facts.empty() ? read_link(file, "") : std::string();
      target && !target->empty())
    facts = "->" + *target + ';';
  facts_ += facts;
}

std::optional<std::string> FilesSnapshot::text() const {
  return facts_.empty() ? std::nullopt : std::optional(hash_text_wide(facts_));
}

}  // namespace ringfence
