#pragma once

#include <sys/mman.h>

#include <memory>

#include "core/os/os.hpp"
#include "uring/io/event_source.hpp"

namespace ringfence {

struct Unmap {
  std::size_t size = 0;
  void operator()(char* start) const { munmap(start, size); }
};
/// Page-aligned memory that costs nothing until it is touched.
using Mapping = std::unique_ptr<char, Unmap>;

inline Fallible<Mapping> map_memory(std::size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return os_error(Stage::backend, "allocate buffers");
  return Mapping(static_cast<char*>(start), Unmap{size});
}

/// Completes a read by making it here and now. `buffer` holds `kReadBufferSize` bytes.
inline Completion read_now(int fd, char* buffer) {
  const ssize_t size = ::read(fd, buffer, kReadBufferSize);
  if (size < 0) return {errno, {}};
  return {0, {buffer, static_cast<std::size_t>(size)}};
}

}  // namespace ringfence
