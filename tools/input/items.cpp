// The sources that make jobs from a template.
#include <algorithm>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/input/job_source.hpp"
#include "tools/input/line_reader.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostListBytes = 1U << 30U;
/// A product up to this size is checked whole, however short its lists.
constexpr std::uint64_t kSmallProduct = 10'000;

InputJob expand(const JobTemplate& pattern, Binding binding) {
  InputJob input;
  const std::string items = join(binding.items, " ");
  input.place = "item " + quote(items);
  if (auto job = pattern.expand(binding)) {
    input.job = std::move(*job);
  } else {
    input.problem = job.error();
    input.job.argv = binding.items;
  }
  input.binding = std::move(binding);
  return input;
}

/// A line that starts with # is an item like any other: it may well be a file's name.
Result<std::optional<std::string>> next_item(LineReader& lines, char delimiter) {
  while (const auto line = RF_TRY(lines.next())) {
    if (line->too_long) {
      return bad_input(lines.name() + ':' + std::to_string(line->number) +
                       ": the item is longer than the limit of 64 MiB");
    }
    if (delimiter != '\0' && line->text.find('\0') != std::string_view::npos) {
      return bad_input(lines.name() + " holds NUL bytes; if they end the items, use -0");
    }
    if (delimiter == '\0' || !trim(line->text).empty())
      return std::optional<std::string>(line->text);
  }
  return std::optional<std::string>();
}

class Product final : public JobSource {
 public:
  Product(const JobTemplate& pattern, const ItemLists& lists) : pattern_(pattern), lists_(lists) {}

  Result<std::optional<InputJob>> next() override {
    Binding binding{std::vector<std::string>(lists_.size()), made_ + 1, {}};
    // The last list varies fastest, like the last digit of a number.
    std::uint64_t rest = made_;
    for (std::size_t list = lists_.size(); list-- > 0;) {
      if (lists_[list].empty()) return std::optional<InputJob>();
      binding.items[list] = lists_[list][rest % lists_[list].size()];
      rest /= lists_[list].size();
    }
    if (rest > 0) return std::optional<InputJob>();
    ++made_;
    return std::optional(expand(pattern_, std::move(binding)));
  }

  bool is_finite() const override { return true; }

  std::optional<Sketch> sketch() const override {
    std::uint64_t jobs = 1;
    std::uint64_t items = 0;
    for (const auto& list : lists_) {
      if (__builtin_mul_overflow(jobs, list.size(), &jobs)) jobs = UINT64_MAX;
      items += list.size();
    }
    if (jobs <= std::max(items, kSmallProduct)) return std::nullopt;
    return Sketch{jobs, kSmallProduct, problem_of_an_item()};
  }

 private:
  /// Tries each item once, beside the first of the other lists.
  std::optional<Error> problem_of_an_item() const {
    Binding binding{{}, 1, {}};
    for (const auto& list : lists_) binding.items.push_back(list.front());
    for (std::size_t list = 0; list < lists_.size(); ++list) {
      for (const std::string& item : lists_[list]) {
        binding.items[list] = item;
        const InputJob input = expand(pattern_, binding);
        if (input.problem) return within(input.place, *input.problem);
      }
      binding.items[list] = lists_[list].front();
    }
    return std::nullopt;
  }

  const JobTemplate& pattern_;
  const ItemLists& lists_;
  std::uint64_t made_ = 0;
};

class ItemStream final : public JobSource {
 public:
  ItemStream(const JobTemplate& pattern, LineReader lines, char delimiter)
      : pattern_(pattern), lines_(std::move(lines)), delimiter_(delimiter) {}

  Result<std::optional<InputJob>> next() override {
    auto item = RF_TRY(next_item(lines_, delimiter_));
    if (!item) return std::optional<InputJob>();
    return std::optional(expand(pattern_, {{std::move(*item)}, ++made_, {}}));
  }

  bool is_finite() const override { return false; }

 private:
  const JobTemplate& pattern_;
  LineReader lines_;
  char delimiter_;
  std::uint64_t made_ = 0;
};

}  // namespace

std::unique_ptr<JobSource> open_product(const JobTemplate& pattern, const ItemLists& lists) {
  return std::make_unique<Product>(pattern, lists);
}

Result<std::unique_ptr<JobSource>> open_item_stream(const JobTemplate& pattern, char delimiter,
                                                    int stop_fd) {
  LineReader lines = RF_TRY(LineReader::open("-", {.delimiter = delimiter, .stop_fd = stop_fd}));
  return std::unique_ptr<JobSource>(
      std::make_unique<ItemStream>(pattern, std::move(lines), delimiter));
}

Result<std::vector<std::string>> read_items(const std::string& path, char delimiter) {
  LineReader lines = RF_TRY(LineReader::open(path, {.delimiter = delimiter}));
  std::vector<std::string> items;
  std::size_t bytes = 0;
  while (auto item = RF_TRY(next_item(lines, delimiter))) {
    bytes += sizeof(std::string) + item->size();
    if (bytes > kMostListBytes) {
      return bad_input(
          lines.name() +
          " is over the limit of 1 GiB for a list; give its items on stdin, which is not held");
    }
    items.push_back(std::move(*item));
  }
  return items;
}

}  // namespace ringfence
