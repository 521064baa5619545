#include "tools/io/temporary_file.hpp"

#include <cstdlib>

#include "core/os/os.hpp"

namespace ringfence {
namespace {

Error spill_error(int code) {
  Error error = os_error(Stage::spill, "write a temporary file", {}, code);
  error.message += "; set TMPDIR to a directory with room";
  return error;
}

}  // namespace

Result<Fd> open_temporary_file() {
  // Prefer /var/tmp: /tmp is often a tmpfs, and these files are meant to save memory.
  for (const std::string& directory :
       {environment_variable("TMPDIR").value_or("/var/tmp"), std::string("/tmp")}) {
    if (auto file = open_at(AT_FDCWD, directory, O_TMPFILE | O_RDWR, 0600)) return file;
    std::string name = directory + "/ringfence-spill-XXXXXX";
    if (Fd file(mkostemp(name.data(), O_CLOEXEC)); file) {
      unlink(name.c_str());
      return file;
    }
  }
  return spill_error(errno);
}

Status write_temporary(int fd, std::string_view bytes) {
  const Status written = write_all(fd, bytes);
  return written ? written : spill_error(written.error().code);
}

Status read_exactly(int fd, std::uint64_t offset, std::string& bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pread(fd, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (count <= 0) return os_error(Stage::file, "read back a file", {}, count == 0 ? EIO : errno);
    done += static_cast<std::size_t>(count);
  }
  return Ok{};
}

}  // namespace ringfence
