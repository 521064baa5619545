#include "shim/cgroup/cgroup.hpp"

#include <sys/stat.h>

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {

Cgroup::~Cgroup() {
  if (exists_) remove_cgroup(hierarchy_.directory->fd(), name_);
}

Fallible<> Cgroup::create() {
  const OwnedDirectory& parent = *hierarchy_.directory;
  RF_CHECK(checked(mkdirat(parent.fd(), name_.c_str(), S_IRWXU), Stage::cgroup, "make a cgroup in",
                   parent.path()));
  exists_ = true;
  directory_ = RF_TRY(open_at(parent.fd(), name_, O_PATH | O_DIRECTORY));
  // Moving one thread through v1's `tasks` avoids a lock on every process of the machine.
  entrance_ = RF_TRY(open_at(directory_.get(), is_v2() ? "cgroup.procs" : "tasks", O_WRONLY));
  return Ok{};
}

Fallible<int> Cgroup::file(const char* name) {
  Fd& kept = files_[name];
  for (const int flags : {O_RDWR, O_RDONLY, O_WRONLY}) {
    if (kept) break;
    auto opened = open_at(directory_.get(), name, flags);
    if (!opened && (opened.error().code != EACCES || flags == O_WRONLY)) return opened.error();
    if (opened) kept = std::move(*opened);
  }
  return kept.get();
}

Fallible<> Cgroup::set(const char* name, std::string_view text) {
  const auto fd = file(name);
  if (fd && write(*fd, text.data(), text.size()) >= 0) return Ok{};
  return os_error(Stage::cgroup, "set the cgroup's", name, fd ? errno : fd.error().code);
}

std::optional<std::uint64_t> Cgroup::number(const char* name, std::string_view label) {
  const auto fd = file(name);
  if (!fd) return std::nullopt;
  const std::string text = current_text(*fd);
  if (label.empty()) return to_number<std::uint64_t>(trim(text));
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() == 2 && words[0] == label) return to_number<std::uint64_t>(words[1]);
  }
  return std::nullopt;
}

}  // namespace ringfence
