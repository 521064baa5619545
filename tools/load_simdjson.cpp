// Loads simdjson at its first use, and not at the command's start. Debian has it only as a shared
// library, which brings the shared libstdc++ along: a fifth of the time of `ringfence run`, which
// needs neither. These two functions are all that simdjson's header calls in the library.
#include <dlfcn.h>
#include <simdjson.h>
#include <unistd.h>

#include <string>

#include "tools/cli/command.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

template <class Function>
Function* in_simdjson(Function* /*stand_in*/, const char* symbol) {
  static void* const library = dlopen(RINGFENCE_SIMDJSON_LIBRARY, RTLD_NOW);
  void* const found = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (found != nullptr) return reinterpret_cast<Function*>(found);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message per thread
  say(std::string(dlerror()) + "; install " RINGFENCE_SIMDJSON_LIBRARY);
  _exit(kOwnFailure);
}

}  // namespace
}  // namespace ringfence

simdjson::internal::atomic_ptr<const simdjson::implementation>&
simdjson::get_active_implementation() {
  static auto* const real = ringfence::in_simdjson(&get_active_implementation,
                                                   "_ZN8simdjson25get_active_implementationEv");
  return real();
}

char* simdjson::internal::to_chars(char* first, const char* last, double value) {
  static auto* const real =
      ringfence::in_simdjson(&to_chars, "_ZN8simdjson8internal8to_charsEPcPKcd");
  return real(first, last, value);
}
