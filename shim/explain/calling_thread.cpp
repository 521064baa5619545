#include "shim/explain/calling_thread.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <algorithm>
#include <climits>
#include "core/os/os.hpp"
#include "core/support/text.hpp"

namespace ringfence {

std::string CallingThread::bytes_at(std::uint64_t address, std::size_t size) const {
  std::string bytes(size, '\0');
  const iovec here{bytes.data(), size};
  // NOLINTNEXTLINE(*-reinterpret-cast,*-int-to-ptr): an address in another process
  const iovec there{reinterpret_cast<void*>(address), size};
  bytes.resize(
      static_cast<std::size_t>(std::max<ssize_t>(process_vm_readv(id, &here, 1, &there, 1, 0), 0)));
  return bytes;
}

std::optional<std::string> CallingThread::path_at(std::uint64_t address) const {
  // No read crosses into a page that may be missing.
  constexpr std::size_t kPiece = 1024;
  std::string path;
  while (path.size() < PATH_MAX) {
    const std::uint64_t next = address + path.size();
    const std::string piece = bytes_at(next, kPiece - next % kPiece);
    if (piece.empty()) break;
    const std::size_t end = piece.find('\0');
    path.append(piece, 0, end);
    if (end != std::string::npos) return path;
  }
  return std::nullopt;
}

std::optional<std::string> CallingThread::directory_at(int descriptor) const {
  auto path =
      read_link(proc, std::to_string(id) +
                          (descriptor == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(descriptor)));
  return path && path->starts_with('/') ? std::optional(std::move(*path)) : std::nullopt;
}

std::vector<std::string> CallingThread::arguments() const {
  const auto line = read_file(proc, std::to_string(id) + "/cmdline");
  if (!line) return {};
  const auto words = split(*line, '\0');
  return {words.begin(), words.end()};
}

}  // namespace ringfence
