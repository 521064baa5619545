// `report --agree NAME`: finds the inputs on which the tools of a study give different answers.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/extraction.hpp"
#include "tools/report/results.hpp"

namespace ringfence {

class Agreement {
 public:
  /// `name` is an extracted column, "exit_code", or a label that holds exit codes.
  static Result<Agreement> about(const std::string& name, Results& results);

  /// Returns whether the job's answer contradicts its label, and so is known to be wrong.
  Result<bool> add(const Record& job, const Extracted& values, std::size_t input,
                   std::size_t series);

  const std::string& name() const { return name_; }
  /// For each input that is flagged, says who answered what. `series_names` is indexed by the
  /// numbers that `add` was given.
  std::map<std::size_t, std::string> disagreements(
      const std::vector<std::string>& series_names) const;
  /// Says how much was compared, since answers that are missing cannot differ.
  std::string summary() const;

 private:
  struct Answer {
    std::optional<std::uint64_t> hash;  // Of the whole value.
    int exit_code = 0;
    std::string shown;
    std::vector<std::size_t> series;
  };
  struct InputAnswers {
    std::vector<Answer> distinct;
    std::optional<std::string> label;
    std::size_t values = 0;
    bool is_flagged = false;
  };

  void note(InputAnswers& answers, Answer answer, std::size_t series) const;

  std::string name_;
  std::optional<std::size_t> column_;  // Without one, the answer is the exit code.
  std::optional<std::string> label_;
  std::map<std::size_t, InputAnswers> inputs_;
  std::uint64_t without_value_ = 0;
};

}  // namespace ringfence
