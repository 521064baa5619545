#include "tools/input/bindings.hpp"

#include <algorithm>
#include <deque>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/input/line_reader.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostListBytes = 1U << 30U;
/// A shell line is passed as one argument, and Linux limits an argument to 128 KiB.
constexpr std::size_t kMostBundleBytes = 100'000;

/// A line that starts with # is an item and not a comment, since it may be a file's name.
Result<std::optional<std::string>> next_item(LineReader& lines, char delimiter) {
  if (const auto line = RF_TRY(lines.next())) {
    if (line->too_long) {
      return bad_input(lines.name() + ':' + std::to_string(line->number) +
                       ": the item is longer than the limit of 64 MiB");
    }
    if (delimiter != '\0' && line->text.find('\0') != std::string_view::npos) {
      return bad_input(lines.name() + " holds NUL bytes; if they end the items, use -0");
    }
    return std::optional<std::string>(line->text);
  }
  return std::optional<std::string>();
}

/// Reads items, and drops blank lines as `blanks` says.
class ItemReader {
 public:
  ItemReader(LineReader lines, char delimiter, Blanks blanks)
      : lines_(std::move(lines)),
        delimiter_(delimiter),
        blanks_(delimiter == '\0' ? Blanks::kept : blanks) {}

  Result<std::optional<std::string>> next() {
    while (waiting_.empty() || !is_followed_) {
      auto item = RF_TRY(next_item(lines_, delimiter_));
      if (!item) return item;
      is_followed_ = blanks_ == Blanks::kept || !trim(*item).empty();
      if (is_followed_ || blanks_ == Blanks::kept_between) waiting_.push_back(std::move(*item));
      if (waiting_.size() > kMostBlanksWaiting) is_followed_ = true;
    }
    std::optional<std::string> item = std::move(waiting_.front());
    waiting_.pop_front();
    return item;
  }
  const std::string& name() const { return lines_.name(); }

 private:
  static constexpr std::size_t kMostBlanksWaiting = 1024;

  LineReader lines_;
  char delimiter_;
  Blanks blanks_;
  std::deque<std::string> waiting_;
  bool is_followed_ = false;  // `waiting_` is not just trailing blank lines, so it may be read.
};

class Bundler {
 public:
  Bundler(NextBinding next, Bundling bundling)
      : next_(std::move(next)),
        bundling_(std::move(bundling)),
        most_(std::max<std::size_t>(bundling_.most.value_or(SIZE_MAX), 1)) {}

  Result<std::optional<Binding>> operator()() {
    RF_CHECK(read_ahead());
    if (ahead_.empty()) return std::optional<Binding>();
    Binding bundle{.set_size = ahead_.front().first.size()};
    for (std::size_t sets = 0, bytes = 0; sets < most_ && !ahead_.empty(); ++sets) {
      auto& [items, cost] = ahead_.front();
      bytes += cost;
      if (sets > 0 && bytes > kMostBundleBytes) break;
      if (bundling_.most != 0U) std::ranges::move(items, std::back_inserter(bundle.items));
      ahead_bytes_ -= cost;
      ahead_.pop_front();
    }
    return std::optional(std::move(bundle));
  }

 private:
  Status read_ahead() {
    const bool shares = bundling_.slots > 0;
    // For -X, read one set more than a job takes, to learn whether this job is the last.
    while (!at_end_ && ahead_bytes_ <= kMostBundleBytes &&
           ahead_.size() - (shares && !ahead_.empty() ? 1 : 0) < most_) {
      auto set = RF_TRY(next_());
      at_end_ = !set;
      if (at_end_ && shares) most_ = (ahead_.size() + bundling_.slots - 1) / bundling_.slots;
      if (at_end_) break;
      const std::size_t cost = shares ? bundling_.cost(*set) : 0;
      ahead_bytes_ += cost;
      ahead_.emplace_back(std::move(set->items), cost);
    }
    return Ok{};
  }

  NextBinding next_;
  Bundling bundling_;
  std::size_t most_;
  // Each set with its cost in bytes.
  std::deque<std::pair<std::vector<std::string>, std::size_t>> ahead_;
  std::size_t ahead_bytes_ = 0;
  bool at_end_ = false;
};

}  // namespace

std::uint64_t Product::size() const {
  std::uint64_t size = 1;
  for (const LinkedLists& group : lists_.groups) {
    if (__builtin_mul_overflow(size, group[0].size(), &size)) size = UINT64_MAX;
  }
  return size;
}

Binding Product::binding_of(const std::vector<std::size_t>& rows) const {
  Binding binding;
  for (std::size_t group = 0; group < rows.size(); ++group) {
    auto& values = group == 0 && !lists_.columns.empty() ? binding.cells : binding.items;
    for (const auto& list : lists_.groups[group]) values.push_back(list[rows[group]]);
  }
  if (binding.items.empty()) binding.items = binding.cells;
  return binding;
}

NextBinding Product::in_order() const {
  return
      [*this, made = std::uint64_t{0}, size = size()]() mutable -> Result<std::optional<Binding>> {
        if (made == size) return std::optional<Binding>();
        std::vector<std::size_t> rows(lists_.groups.size());
        // The last list varies fastest, like the last digit of a number.
        std::uint64_t rest = made++;
        for (std::size_t group = rows.size(); group-- > 0;) {
          rows[group] = rest % lists_.groups[group][0].size();
          rest /= lists_.groups[group][0].size();
        }
        return std::optional(binding_of(rows));
      };
}

NextBinding Product::each_row_once() const {
  return [*this, group = std::size_t{0},
          row = std::size_t{0}]() mutable -> Result<std::optional<Binding>> {
    if (group == lists_.groups.size() || size() == 0) return std::optional<Binding>();
    std::vector<std::size_t> rows(lists_.groups.size());
    rows[group] = row;
    if (++row == lists_.groups[group][0].size()) {
      row = 0;
      ++group;
    }
    return std::optional(binding_of(rows));
  };
}

Result<NextBinding> items_on_stdin(char delimiter, Blanks blanks, int stop_fd) {
  LineReader lines = RF_TRY(LineReader::open("-", {.delimiter = delimiter, .stop_fd = stop_fd}));
  const auto items = std::make_shared<ItemReader>(std::move(lines), delimiter, blanks);
  return NextBinding([items]() -> Result<std::optional<Binding>> {
    auto item = RF_TRY(items->next());
    return item ? std::optional(Binding{{std::move(*item)}}) : std::nullopt;
  });
}

Result<std::vector<std::string>> read_items(const std::string& path, char delimiter,
                                            Blanks blanks) {
  ItemReader lines(RF_TRY(LineReader::open(path, {.delimiter = delimiter})), delimiter, blanks);
  std::vector<std::string> items;
  std::size_t bytes = 0;
  while (auto item = RF_TRY(lines.next())) {
    bytes += sizeof(std::string) + item->size();
    if (bytes > kMostListBytes) {
      return bad_input(lines.name() +
                       " is over the limit of 1 GiB for a list; give its items on stdin, where "
                       "there is no limit");
    }
    items.push_back(std::move(*item));
  }
  return items;
}

NextBinding in_bundles(NextBinding next, Bundling bundling) {
  return Bundler(std::move(next), std::move(bundling));
}

}  // namespace ringfence
