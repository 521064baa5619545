#pragma once

#include <string>

#include "core/wire/proxy_messages.hpp"

namespace ringfence {

/// For a job that failed. Empty if the proxy saw nothing amiss that `explain` does not list.
std::string network_hint(const ProxyAnswer& traffic, bool is_explained);

}  // namespace ringfence
