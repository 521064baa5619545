// A supervisor that starts no process. The unit tests link it in place of the real one, so that
// `batch`, `serve` and `bench` run unchanged, and a test chooses how and when each job ends.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ringfence/supervisor.hpp"
#include "tests/helpers/test_directory.hpp"
#include "tools/cli/arguments.hpp"

namespace ringfence {

struct FakeRun {
  static constexpr std::size_t kNever = SIZE_MAX;

  int exit_code = 0;
  std::string out;
  std::size_t ends_after_submits = 0;  ///< It runs until so many jobs have come, or a cancel.
  Duration wall = std::chrono::milliseconds(10);
  std::uint64_t memory = 1U << 20U;
};

/// The test's side of the fake. There is one at a time, and it works in a directory of its own.
class FakeHost {
 public:
  FakeHost();
  FakeHost(const FakeHost&) = delete;
  FakeHost& operator=(const FakeHost&) = delete;
  ~FakeHost();

  struct Done {
    int status = 0;
    std::string out;
    std::string err;
  };
  /// Runs a command of `ringfence` in this process. It first forgets the jobs of earlier ones.
  Done run(Words words, const std::string& input = {});
  /// The shell line or the last word of each job that was submitted, with spaces between them.
  std::string commands() const;

  /// By default, the command `false` exits 1, `sleep` never ends, and any other prints itself.
  std::function<FakeRun(const Job&, const std::string& command)> script;
  std::size_t room = SIZE_MAX;  ///< With this many live jobs, `submit` answers EAGAIN.
  std::vector<Job> submitted;
  std::size_t most_at_once = 0;
  TestDirectory files;

 private:
  std::string first_directory_;
};

}  // namespace ringfence
