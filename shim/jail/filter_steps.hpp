// For the few rules that libseccomp cannot compile ahead.
#pragma once

#include <linux/seccomp.h>

#include <bit>
#include <cstddef>
#include <cstdint>

#include "shim/jail/seccomp.hpp"

namespace ringfence {

constexpr sock_filter load_step(std::size_t offset) {
  return {BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)};
}

/// Its lower half.
constexpr sock_filter load_argument(std::size_t index) {
  return load_step(offsetof(seccomp_data, args) + 8 * index +
                   (std::endian::native == std::endian::big ? 4 : 0));
}

constexpr sock_filter skip_step(std::uint32_t value, std::size_t if_equal, std::size_t otherwise) {
  return {BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint8_t>(if_equal),
          static_cast<std::uint8_t>(otherwise), value};
}

constexpr sock_filter return_step(std::uint32_t action) { return {BPF_RET | BPF_K, 0, 0, action}; }

/// Adds steps that run only for this call of our own ABI. Unless they return, what follows does.
inline void add_for_call(FilterProgram& filter, long call, const FilterProgram& steps) {
  filter.insert(filter.end(),
                {load_step(offsetof(seccomp_data, arch)), skip_step(own_abi(), 0, steps.size() + 2),
                 load_step(offsetof(seccomp_data, nr)),
                 skip_step(static_cast<std::uint32_t>(call), 0, steps.size())});
  filter.insert(filter.end(), steps.begin(), steps.end());
}

}  // namespace ringfence
