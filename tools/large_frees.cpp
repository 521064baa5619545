// Unmapping a large block keeps every thread of the process from mapping memory, for a tenth of a
// millisecond a mebibyte. So a thread that frees a large record would delay the loop's deadlines.
// This `operator delete` first gives the block's pages back a few at a time.
#include <malloc.h>
#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <new>

// NOLINTBEGIN(*-new-delete-overloads, cert-dcl54-cpp, *-no-malloc): the usual `new` calls malloc
void operator delete(void* block) noexcept {
  constexpr std::size_t kSlice = 2U << 20U;
  std::size_t size = malloc_usable_size(block);
  for (void* start = block;
       size >= 2 * kSlice && std::align(kSlice, kSlice, start, size) != nullptr; size -= kSlice) {
    madvise(start, kSlice, MADV_DONTNEED);
    start = static_cast<char*>(start) + kSlice;
  }
  std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }
// NOLINTEND(*-new-delete-overloads, cert-dcl54-cpp, *-no-malloc)
