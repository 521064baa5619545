#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/os/fd.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// A file without a name, which therefore cannot outlive this process.
Result<Fd> open_temporary_file();
Status write_temporary(int fd, std::string_view bytes);
Status read_exactly(int fd, std::uint64_t offset, std::string& bytes);

}  // namespace ringfence
