#include "tools/input/item_lists.hpp"

#include <algorithm>
#include <map>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/input/bindings.hpp"

namespace ringfence {
namespace {

constexpr std::string_view kStoredHeading = "ringfence template 1";

/// Appends the number of words and then the words, each followed by a NUL.
void store(std::string& bytes, const std::vector<std::string>& words) {
  (bytes += std::to_string(words.size())) += '\0';
  for (const std::string& word : words) (bytes += word) += '\0';
}

std::optional<std::vector<std::string>> take_list(std::span<std::string>& words) {
  const auto size = words.empty() ? std::nullopt : to_number<std::size_t>(words[0]);
  if (!size || *size >= words.size()) return std::nullopt;
  const auto list = words.subspan(1, *size);
  words = words.subspan(*size + 1);
  return std::vector(std::move_iterator(list.begin()), std::move_iterator(list.end()));
}

/// Drops the rows that are blank in every linked file, which keeps the files aligned.
void drop_blank_rows(LinkedLists& group) {
  std::vector<bool> has_item;
  for (const auto& list : group) {
    has_item.resize(std::max(has_item.size(), list.size()));
    for (std::size_t row = 0; row < list.size(); ++row) {
      if (!trim(list[row]).empty()) has_item[row] = true;
    }
  }
  for (auto& list : group) {
    std::vector<std::string> kept;
    for (std::size_t row = 0; row < list.size(); ++row) {
      if (has_item[row]) kept.push_back(std::move(list[row]));
    }
    list = std::move(kept);
  }
}

}  // namespace

bool starts_a_list(const std::string& word) {
  return word == ":::" || word == "::::" || word == ":::+" || word == "::::+";
}

Result<ItemLists> ItemLists::from_words(std::span<const std::string> words, char delimiter,
                                        Blanks blanks) {
  ItemLists lists;
  std::string_view mark;
  std::map<std::size_t, std::size_t> linked_files;  // Files per group, by group index.
  const auto add_list = [&]() -> std::vector<std::string>& {
    if (!mark.ends_with('+') || lists.groups.empty()) lists.groups.emplace_back();
    return lists.groups.back().emplace_back();
  };
  if (!words.empty() && words[0].ends_with('+'))
    return bad_input(words[0] + " links a list to the one before it; start the first with :::");
  for (const std::string& word : words) {
    if (starts_a_list(word)) mark = word;
    if (!mark.starts_with("::::")) {
      starts_a_list(word) ? void(add_list()) : lists.groups.back().back().push_back(word);
    } else if (!starts_a_list(word)) {
      lists.files.push_back(word);
      const std::string_view next =
          &word == &words.back() ? "" : std::string_view(*std::next(&word));
      const bool is_linked = mark.ends_with('+') || next == ":::+" || next == "::::+";
      auto items = RF_TRY(read_items(word, delimiter, is_linked ? Blanks::kept : blanks));
      add_list() = std::move(items);
      if (is_linked && delimiter != '\0') ++linked_files[lists.groups.size() - 1];
    } else if (&word == &words.back() || starts_a_list(*std::next(&word))) {
      return bad_input(word + " needs a file of items");
    }
  }
  for (const auto& [group, files] : linked_files) {
    if (files == lists.groups[group].size()) drop_blank_rows(lists.groups[group]);
  }
  for (LinkedLists& group : lists.groups) {
    const std::size_t length =
        std::ranges::min_element(group, {}, &LinkedLists::value_type::size)->size();
    for (auto& list : group) {
      lists.left_out += list.size() - length;
      list.resize(length);
    }
  }
  return lists;
}

void ItemLists::put_first(Sheet sheet) {
  columns = std::move(sheet.names);
  groups.insert(groups.begin(), std::move(sheet.columns));
}

std::size_t ItemLists::item_count() const {
  std::size_t count = 0;
  for (const LinkedLists& group : groups) count += group.size();
  return groups.size() > 1 ? count - columns.size() : count;
}

std::string StoredTemplate::bytes() const {
  std::vector<std::string> heading{std::string(kStoredHeading), std::to_string(slots)};
  for (const LinkedLists& group : lists.groups) heading.push_back(std::to_string(group.size()));
  std::string bytes;
  for (const auto* words : {&std::as_const(heading), &command, &lists.columns})
    store(bytes, *words);
  for (const LinkedLists& group : lists.groups) {
    for (const auto& list : group) store(bytes, list);
  }
  return bytes;
}

Result<StoredTemplate> StoredTemplate::read(const std::string& path) {
  const Error damaged =
      bad_input(quote(path) + " is damaged, or from a newer ringfence; use another --dir");
  std::vector<std::string> words = RF_TRY(read_items(path, '\0', Blanks::kept));
  std::span rest = words;
  const auto heading = take_list(rest);
  auto command = take_list(rest);
  auto columns = take_list(rest);
  if (!heading || !command || !columns || heading->size() < 3 || heading->front() != kStoredHeading)
    return damaged;
  StoredTemplate stored{std::move(*command),
                        {.columns = std::move(*columns)},
                        to_number<std::size_t>((*heading)[1]).value_or(0)};
  for (const std::string& size : std::span(*heading).subspan(2)) {
    LinkedLists& group = stored.lists.groups.emplace_back();
    while (group.size() < std::max<std::size_t>(to_number<std::size_t>(size).value_or(0), 1)) {
      auto list = take_list(rest);
      if (!list || (!group.empty() && list->size() != group[0].size())) return damaged;
      group.push_back(std::move(*list));
    }
  }
  const std::size_t named = stored.lists.columns.size();
  if (!rest.empty() || stored.slots == 0 || (named > 0 && named != stored.lists.groups[0].size()))
    return damaged;
  return stored;
}

}  // namespace ringfence
