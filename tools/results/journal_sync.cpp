#include "tools/results/journal_sync.hpp"

#include <sys/stat.h>

#include <memory>

#include "core/os/os.hpp"
#include "core/os/thread.hpp"
#include "core/support/path.hpp"

namespace ringfence {
namespace {

/// Returns an errno, or 0.
int sync_all(int journal, const JournalSync::Unsynced& unsynced) {
  std::set<dev_t> synced;
  for (const std::string& path : unsynced.output_directories) {
    const auto directory = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    struct stat status {};
    if (!directory || fstat(directory->get(), &status) != 0 || !synced.insert(status.st_dev).second)
      continue;
    if (syncfs(directory->get()) != 0) return errno;
  }
  if (unsynced.has_stdout) fdatasync(STDOUT_FILENO);
  if (fdatasync(journal) != 0 && errno != EINVAL) return errno;
  if (const auto real = real_path(unsynced.name)) {
    if (const auto directory = open_at(AT_FDCWD, std::string(parent_path(*real)), O_RDONLY))
      fsync(directory->get());
  }
  return 0;
}

}  // namespace

void JournalSync::start(int journal, const Unsynced& unsynced) {
  // Duplicate the descriptor, since `Journal` may replace its own while the thread runs.
  const auto copy = std::make_shared<Fd>(fcntl(journal, F_DUPFD_CLOEXEC, 0));
  is_running_ = true;
  auto thread = *copy ? start_thread([this, copy, unsynced] {
    error_ = sync_all(copy->get(), unsynced);
    is_running_ = false;
  })
                      : os_error(Stage::results, "copy a descriptor");
  if (thread) {
    thread_ = std::move(*thread);
  } else {
    // Without a thread or a descriptor to spare, sync here, so that the records are still saved.
    error_ = sync_all(journal, unsynced);
    is_running_ = false;
  }
}

int JournalSync::wait() {
  if (thread_.joinable()) thread_.join();
  return error_;
}

}  // namespace ringfence
