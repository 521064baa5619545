#include "tools/io/memory_reserve.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <new>

#include "core/support/fault.hpp"

namespace ringfence {
namespace {

std::size_t reserve_size = 32U << 20U;
std::atomic<void*> reserve{MAP_FAILED};
std::atomic<bool> ran_short;

void give_up_reserve() {
  ran_short = true;
  void* const held = reserve.exchange(MAP_FAILED);
  if (held == MAP_FAILED) throw std::bad_alloc();
  munmap(held, reserve_size);
}

}  // namespace

void keep_memory_reserve() {
  // Keep the reserve small under a tight address-space limit, to leave room for thread stacks.
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0)
    reserve_size = std::min<rlim_t>(reserve_size, limit.rlim_cur / 16);
  // The pages are never touched, so they count against limits but use no physical memory.
  reserve = mmap(nullptr, reserve_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::set_new_handler(give_up_reserve);
}

std::optional<Error> memory_shortage() {
  return ran_short ? std::optional(out_of_memory()) : std::nullopt;
}

Error out_of_memory() {
  return Fault{
      Stage::output, ENOMEM,
      "out of memory; lower --output-keep or -j, or raise the limit on ringfence's memory"};
}

}  // namespace ringfence
