// What a template's jobs are made from, one after another.
#pragma once

#include <functional>
#include <memory>

#include "tools/input/item_lists.hpp"
#include "tools/input/pattern.hpp"

namespace ringfence {

/// Empty at the end. It sets no `seq`.
using NextBinding = std::function<Result<std::optional<Binding>>()>;

/// The ways to take one row from every group of lists, which must outlive it.
class Product {
 public:
  explicit Product(const ItemLists& lists) : lists_(lists) {}

  /// At most the largest number.
  std::uint64_t size() const;
  NextBinding in_order() const;
  /// Each row of each group, beside the first rows of the others.
  NextBinding each_row_once() const;

 private:
  Binding binding_of(const std::vector<std::size_t>& rows) const;

  const ItemLists& lists_;
};

Result<NextBinding> items_on_stdin(char delimiter, Blanks blanks, int stop_fd);
Result<std::vector<std::string>> read_items(const std::string& path, char delimiter, Blanks blanks);

/// Several sets of items in one job.
struct Bundling {
  std::optional<std::size_t> most;  ///< -n
  std::size_t slots = 0;            ///< For -X: what the last items are shared among.
  /// For -X: the bytes that one more set adds to a command.
  std::function<std::size_t(const Binding&)> cost;
};
NextBinding in_bundles(NextBinding next, Bundling bundling);

}  // namespace ringfence
