#pragma once

#include <string>
#include <string_view>

namespace ringfence {

enum class PageKind : unsigned char { batch, benchmark, study };

/// One self-contained page. Its script draws everything from `json`, and only ever as text.
std::string html_page(PageKind kind, std::string_view title, std::string_view json);

}  // namespace ringfence
