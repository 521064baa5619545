// Usage: embedder opt-in|plain [OPTIONS JOB]
// Runs one job through the library. Given the two JSON objects, it prints the events.
#include <iostream>

#include "ringfence/supervisor.hpp"

int main(int argc, char** argv) {
  using namespace ringfence;
  run_shim_if_asked(argc, argv);
  const bool is_given = argc > 3;
  Options options = is_given ? *parse_options(argv[2]) : Options();
  options.self_exec = argc > 1 && argv[1] == std::string_view("opt-in");
  auto supervisor = Supervisor::create(options);
  if (!supervisor) {
    std::cerr << supervisor.error().message << '\n';
    return 1;
  }
  if (!supervisor->submit(*parse_job(is_given ? argv[3] : R"({"shell":"exit 42"})"))) return 1;
  while (const auto event = supervisor->wait()) {
    if (is_given) std::cout << to_json(*event) << '\n';
    if (const auto* record = std::get_if<Record>(&*event)) return exit_status(*record);
  }
  return 1;
}
