// Usage: build_scheduler GRAPH [JOBS]
//
// Each line of GRAPH is "OUTPUT | INPUT... | COMMAND". An action sees only its inputs, so an
// undeclared dependency fails the build. Its output appears whole, and only if it succeeds.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <ringfence/supervisor.hpp>
#include <sstream>

namespace {

struct Action {
  std::vector<std::string> inputs;
  std::string command;
  bool submitted = false;
};
/// The actions still to finish, by output.
using Graph = std::map<std::string, Action>;

Graph read_graph(std::istream& file) {
  Graph graph;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line[0] == '#') continue;
    std::istringstream words(line);
    std::string output;
    std::string word;
    words >> output >> word;
    Action& action = graph[output];
    while (words >> word && word != "|") action.inputs.push_back(word);
    std::getline(words, action.command);
  }
  return graph;
}

ringfence::Job job_for(const std::string& output, const Action& action) {
  ringfence::Job job;
  job.id = output;
  // The project's directory is not granted. It holds just the inputs, and room for the output.
  job.cwd = std::filesystem::current_path();
  job.shell = action.command;
  job.read = action.inputs;
  job.produce = {output};
  job.timeout = std::chrono::minutes(10);
  return job;
}

ringfence::Status submit_ready(ringfence::Supervisor& supervisor, Graph& graph) {
  const auto is_pending = [&](const std::string& input) { return graph.contains(input); };
  for (auto& [output, action] : graph) {
    if (action.submitted || std::ranges::any_of(action.inputs, is_pending)) continue;
    const auto accepted = supervisor.submit(job_for(output, action));
    if (!accepted) return accepted.error();
    action.submitted = true;
  }
  return ringfence::Ok{};
}

int fail(const std::string& message) {
  std::cerr << "build_scheduler: " << message << '\n';
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
  std::ifstream file(argc > 1 ? argv[1] : "");
  if (!file) return fail("usage: build_scheduler GRAPH [JOBS]");
  Graph graph = read_graph(file);
  ringfence::Options options;
  options.concurrency = argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 0;
  options.queue_limit = graph.size();
  auto supervisor = ringfence::Supervisor::create(options);
  if (!supervisor) return fail(supervisor.error().message);

  for (bool failed = false;;) {
    if (const auto ready = failed ? ringfence::Ok{} : submit_ready(*supervisor, graph); !ready) {
      return fail(ready.error().message);
    }
    const auto event = supervisor->wait();
    if (!event && failed) return 1;
    if (!event) return graph.empty() ? 0 : fail("the graph has a cycle");
    const auto* record = std::get_if<ringfence::Record>(&*event);
    if (record == nullptr) continue;
    std::cout << record->id << ": " << (record->succeeded() ? "built" : to_string(record->outcome))
              << (record->error ? ": " + record->error->message : "") << '\n'
              << *record->err.kept;
    graph.erase(record->id);
    if (!record->succeeded() && !std::exchange(failed, true)) supervisor->cancel_all();
  }
}
