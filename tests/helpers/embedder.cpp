// Usage: embedder opt-in|plain
// Runs one job through the library.
#include <iostream>

#include "ringfence/supervisor.hpp"

int main(int argc, char** argv) {
  using namespace ringfence;
  run_shim_if_asked(argc, argv);
  Options options;
  options.self_exec = argc > 1 && argv[1] == std::string_view("opt-in");
  auto supervisor = Supervisor::create(options);
  if (!supervisor) {
    std::cerr << supervisor.error().message << '\n';
    return 1;
  }
  if (!supervisor->submit(*parse_job(R"({"shell":"exit 42"})"))) return 1;
  while (const auto event = supervisor->wait()) {
    if (const auto* record = std::get_if<Record>(&*event)) return exit_status(*record);
  }
  return 1;
}
