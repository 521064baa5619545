#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstring>

#include "core/support/text.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

Result<int> parse_signal(std::string_view text) {
  std::string name = upper_case(text);
  if (name.starts_with("SIG")) name.erase(0, 3);
  for (int signal = 1; signal < NSIG; ++signal) {
    const char* known = sigabbrev_np(signal);
    if (to_number<int>(text) == signal || (known != nullptr && name == known)) return signal;
  }
  return bad_input(quote(text) + " is no signal; give a name such as USR1, or its number");
}

}  // namespace ringfence
