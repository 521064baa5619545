#pragma once

#include <sys/stat.h>

#include <map>
#include <string>

#include "tools/input/line_reader.hpp"

namespace ringfence {

struct ListedFile {
  struct stat status {};
  std::size_t children = 0;  ///< How many of a directory's names are in the list.
  bool is_opaque = false;    ///< The directory hides those of lower layers.
};

/// What a layer is to hold, with all the directories above. A key such as "/src/a.h" is a path
/// within the layer, and also leads to the source from the working directory.
using FileList = std::map<std::string, ListedFile>;

/// Reads relative paths, and refuses any that a layer cannot hold.
Result<FileList> read_file_list(LineReader& lines);

}  // namespace ringfence
