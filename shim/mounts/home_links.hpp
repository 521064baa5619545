#pragma once

#include <string>

#include "core/support/file_system.hpp"

namespace ringfence {

/// Makes a view's `home_links` in the directory that is the job's private home.
Fallible<> make_home_links(const Links& links, const std::string& home);
/// Whether the directory holds these and nothing else. Links in subdirectories never count as
/// unchanged.
bool holds_only_home_links(const Links& links, const std::string& home);

}  // namespace ringfence
