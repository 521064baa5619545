#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/support/text.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

inline std::optional<std::string> label_of(const Record& job, const std::string& name) {
  const auto found = job.labels.find(name);
  return found != job.labels.end() ? std::optional(found->second) : std::nullopt;
}

/// The distinct values of one label, or their combinations if there are several labels. They are
/// numbered in order of first appearance.
class LabelValues {
 public:
  using Value = std::optional<std::string>;  ///< Empty for a job without any of the labels.

  explicit LabelValues(std::vector<std::string> names) : names_(std::move(names)) {}

  Result<std::size_t> add(const Record& job) {
    constexpr std::size_t kMostValues = 100'000;
    const auto [place, is_new] = numbers_.emplace(parts_of(job), values_.size());
    if (is_new) values_.push_back(joined(place->first));
    if (values_.size() <= kMostValues) return place->second;
    return bad_input("the label " + quote(name()) +
                     " has over 100,000 values; group by another, or use --csv alone");
  }
  /// The number of the job's value. The job must have been passed to `add`.
  std::size_t number_of(const Record& job) const {
    const auto found = numbers_.find(parts_of(job));
    return found != numbers_.end() ? found->second : 0;
  }

  const std::vector<std::string>& names() const { return names_; }
  std::string name() const { return join(names_, ", "); }
  const std::vector<Value>& values() const { return values_; }
  static std::string shown(const Value& value) { return value ? printable(*value) : "(none)"; }

 private:
  std::vector<Value> parts_of(const Record& job) const {
    std::vector<Value> parts;
    parts.reserve(names_.size());
    for (const std::string& name : names_) parts.push_back(label_of(job, name));
    return parts;
  }

  static Value joined(const std::vector<Value>& parts) {
    if (parts.size() == 1) return parts[0];
    std::vector<std::string> texts;
    texts.reserve(parts.size());
    for (const Value& part : parts) texts.push_back(part.value_or("(none)"));
    return join(texts, ", ");
  }

  std::vector<std::string> names_;
  std::vector<Value> values_;
  std::map<std::vector<Value>, std::size_t> numbers_;
};

}  // namespace ringfence
