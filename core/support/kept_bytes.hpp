#pragma once

#include <cstddef>

#include "ringfence/record.hpp"

namespace ringfence {

/// How many bytes of the job's streams and files a record holds.
inline std::size_t kept_bytes(const Record& record) {
  std::size_t bytes = 0;
  for (const Output* output : {&record.out, &record.err})
    bytes += output->kept ? output->kept->size() : 0;
  for (const auto& [path, file] : record.files)
    bytes += path.size() + (file ? file->kept.size() : 0);
  for (const Produced& output : record.produced) bytes += output.path.size();
  return bytes;
}

/// How many bytes of the job's command and labels a record holds.
inline std::size_t command_bytes(const Record& record) {
  std::size_t bytes = record.shell ? record.shell->size() : 0;
  for (const auto& [name, text] : record.labels) bytes += name.size() + text.size();
  for (const std::string& word : record.argv) bytes += sizeof(std::string) + word.size();
  return bytes;
}

}  // namespace ringfence
