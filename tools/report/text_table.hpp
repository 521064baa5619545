#pragma once

#include <string>
#include <vector>

namespace ringfence {

/// Rows of printable cells in columns. The first column is flush left, and the others flush right.
std::string text_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace ringfence
