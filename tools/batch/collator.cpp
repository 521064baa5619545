#include "tools/batch/collator.hpp"

#include "tools/cli/console.hpp"

namespace ringfence {

/// Less waits in memory, and is printed in one piece.
constexpr std::size_t kWorthPrintingEarly = 1U << 20U;

std::string remarks_on(const Record& record, bool records_are_printed) {
  std::string remarks;
  const auto remark = [&](const std::string& text) {
    remarks += own_line("job " + record.id + ": " + text);
  };
  for (const std::string& refusal : record.refusals) remark("refused " + refusal);
  if (const std::string dropped = describe_discarded(record);
      !dropped.empty() && !records_are_printed)
    remark(dropped);
  const bool speaks_for_itself =
      record.outcome == Outcome::exited || record.outcome == Outcome::cancelled;
  const bool is_bad_input = record.error && failed_at(*record.error, Stage::input);
  if (!speaks_for_itself && (!records_are_printed || is_bad_input)) {
    remark(describe_end(record) + (record.final ? "" : "; it will run again"));
  }
  return remarks;
}

Status Collator::start(std::function<void()> wake) {
  const auto handle = [this](std::vector<Item>& items) -> Result<std::optional<Duration>> {
    for (Item& item : items) RF_CHECK(item.record ? take_record(item) : take_output(item));
    return kOnlyWithItems;
  };
  return worker_.start(handle, std::move(wake));
}

void Collator::add_output(std::uint64_t turn, std::string tag, Stream stream, std::string bytes,
                          Prospect prospect) {
  const std::size_t size = bytes.size();
  worker_.push({turn, std::move(tag), stream, std::move(bytes), {}, prospect}, size);
}

void Collator::add_record(std::uint64_t turn, SharedRecord record, bool had_output) {
  const bool is_silent = !had_output && record->outcome == Outcome::exited &&
                         record->refusals.empty() && record->discarded.empty();
  if (is_silent && !style_.json && !style_.keep_order) return;
  const std::size_t weight = weight_of(*record);
  worker_.push({turn, {}, {}, {}, std::move(record)}, weight);
}

void Collator::hand_over(Gathered& gathered, Stream stream) {
  printer_.write(stream, std::exchange(gathered.streams.at(static_cast<std::size_t>(stream)), {}),
                 gathered.tag);
}

void Collator::hand_over_all(Gathered& gathered) {
  hand_over(gathered, Stream::out);
  hand_over(gathered, Stream::err);
  printer_.write(Stream::err, std::exchange(gathered.remarks, {}));
}

bool Collator::may_print_early(const Item& item) const {
  if (item.stream != Stream::out || item.prospect == Prospect::may_be_dropped) return false;
  return style_.keep_order ? item.turn == next_turn_ : item.prospect == Prospect::next;
}

Status Collator::take_output(Item& item) {
  Gathered& gathered = gathered_[item.turn];
  gathered.tag = std::move(item.tag);
  HeldText& held = gathered.streams.at(static_cast<std::size_t>(item.stream));
  const bool is_live = style_.line_buffer && (!style_.keep_order || item.turn == next_turn_);
  const bool is_early =
      !style_.line_buffer && held.size() >= kWorthPrintingEarly && may_print_early(item);
  if (is_early) printing_early_ = item.turn;
  if (is_early && !style_.tag) {
    hand_over(gathered, item.stream);
  } else if (const std::size_t whole = is_live || is_early ? item.bytes.rfind('\n') + 1 : 0;
             whole > 0) {
    RF_CHECK(held.append(spill_, item.bytes.substr(0, whole)));
    hand_over(gathered, item.stream);
    item.bytes.erase(0, whole);
  }
  return held.append(spill_, std::move(item.bytes));
}

Status Collator::take_record(const Item& item) {
  const Record& record = *item.record;
  Gathered& gathered = gathered_[item.turn];
  if (style_.json) {
    RF_CHECK(gathered.streams[0].append(spill_, to_json(record) + '\n'));
  } else if (!record.final && !style_.line_buffer) {
    gathered.streams[0] = {};  // The next attempt writes it again.
  }
  RF_CHECK(gathered.remarks.append(spill_, remarks_on(record, style_.json)));
  gathered.complete = record.final;
  if (!style_.keep_order) {
    auto ended = gathered_.extract(item.turn);
    if (printing_early_.value_or(item.turn) != item.turn) {
      held_back_.push_back(std::move(ended.mapped()));
      return Ok{};
    }
    printing_early_.reset();
    hand_over_all(ended.mapped());
    for (Gathered& each : std::exchange(held_back_, {})) hand_over_all(each);
    return Ok{};
  }
  for (auto first = gathered_.begin();
       first != gathered_.end() && first->first == next_turn_ && first->second.complete;
       first = gathered_.erase(first), ++next_turn_) {
    hand_over_all(first->second);
  }
  return Ok{};
}

}  // namespace ringfence
