#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/support/text.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// The values of one label, numbered as they first come.
class LabelValues {
 public:
  using Value = std::optional<std::string>;  ///< Empty for a job without the label.

  explicit LabelValues(std::string name) : name_(std::move(name)) {}

  Result<std::size_t> add(const Record& job) {
    constexpr std::size_t kMostValues = 100'000;
    const auto [place, is_new] = numbers_.emplace(value_of(job), values_.size());
    if (is_new) values_.push_back(place->first);
    if (values_.size() <= kMostValues) return place->second;
    return bad_input("the label " + quote(name_) +
                     " has over 100,000 values; group by another, or use --csv alone");
  }
  /// For a job that was added.
  std::size_t number_of(const Record& job) const {
    const auto found = numbers_.find(value_of(job));
    return found != numbers_.end() ? found->second : 0;
  }

  const std::string& name() const { return name_; }
  const std::vector<Value>& values() const { return values_; }
  static std::string shown(const Value& value) { return value ? printable(*value) : "(none)"; }

 private:
  Value value_of(const Record& job) const {
    const auto found = job.labels.find(name_);
    return found != job.labels.end() ? Value(found->second) : std::nullopt;
  }

  std::string name_;
  std::vector<Value> values_;
  std::map<Value, std::size_t> numbers_;
};

}  // namespace ringfence
