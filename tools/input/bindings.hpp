// Produces the items for each job of a template, from lists or from stdin.
#pragma once

#include <functional>
#include <memory>

#include "tools/input/item_lists.hpp"
#include "tools/input/pattern.hpp"

namespace ringfence {

/// Returns the next binding, or nothing at the end. The caller sets `seq`.
using NextBinding = std::function<Result<std::optional<Binding>>()>;

/// Every combination of one row from each group of lists. The lists must outlive this object.
class Product {
 public:
  explicit Product(const ItemLists& lists) : lists_(lists) {}

  /// Saturates at UINT64_MAX.
  std::uint64_t size() const;
  NextBinding in_order() const;
  /// A sample in which every row appears, combined with the first rows of the other groups.
  NextBinding each_row_once() const;

 private:
  Binding binding_of(const std::vector<std::size_t>& rows) const;

  const ItemLists& lists_;
};

Result<NextBinding> items_on_stdin(char delimiter, Blanks blanks, int stop_fd);
Result<std::vector<std::string>> read_items(const std::string& path, char delimiter, Blanks blanks);

/// How -n and -X put several sets of items into one job, which is called a bundle.
struct Bundling {
  std::optional<std::size_t> most;  ///< The value of -n.
  std::size_t slots = 0;            ///< For -X: the number of jobs that share the last items.
  /// For -X: the bytes that one more set adds to a command.
  std::function<std::size_t(const Binding&)> cost;
};
NextBinding in_bundles(NextBinding next, Bundling bundling);

}  // namespace ringfence
