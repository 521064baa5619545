#include "tools/batch/collator.hpp"

#include "tools/io/console.hpp"

namespace ringfence {

std::string remarks_on(const Record& record, bool records_are_printed) {
  std::string remarks;
  const auto remark = [&](const std::string& text) {
    remarks += own_line("job " + record.id + ": " + text);
  };
  for (const std::string& refusal : record.refusals) remark(describe_refusal(refusal));
  if (const std::string dropped = describe_discarded(record);
      !dropped.empty() && !records_are_printed)
    remark(dropped);
  if (record.leftovers > 0U) remark(describe_leftovers(record));
  const bool speaks_for_itself = (record.outcome == Outcome::exited && !failed_a_check(record)) ||
                                 record.outcome == Outcome::cancelled;
  const bool is_bad_input = record.error && failed_at(*record.error, Stage::input);
  if (!speaks_for_itself && (!records_are_printed || is_bad_input)) {
    remark(describe_end(record) + (record.final ? "" : "; it will run again"));
  }
  return remarks;
}

Status Collator::start(std::function<void()> wake) {
  const auto handle = [this](std::vector<Item>& items) -> Result<std::optional<Duration>> {
    for (Item& item : items)
      RF_CHECK(item.record || item.ends_job ? take_end(item) : take_output(item));
    return kOnlyWithItems;
  };
  return worker_.start(handle, std::move(wake));
}

void Collator::add_output(std::uint64_t ordinal, std::string tag, Stream stream, std::string bytes,
                          bool is_early) {
  const std::size_t size = bytes.size();
  worker_.push({ordinal, std::move(tag), stream, std::move(bytes), {}, is_early}, size);
}

void Collator::add_record(std::uint64_t ordinal, SharedRecord record, bool had_output,
                          std::function<void()> on_printed) {
  const bool is_silent = !had_output && remarks_on(*record, false).empty();
  if (is_silent && !style_.json && !style_.keep_order) return;
  const std::size_t weight = weight_of(*record);
  worker_.push(
      {.ordinal = ordinal, .record = std::move(record), .on_printed = std::move(on_printed)},
      weight);
}

void Collator::add_earlier_stdout(std::uint64_t ordinal, std::string tag, std::string bytes,
                                  std::function<void()> on_printed) {
  add_output(ordinal, std::move(tag), Stream::out, std::move(bytes), false);
  worker_.push({.ordinal = ordinal, .ends_job = true, .on_printed = std::move(on_printed)}, 0);
}

void Collator::hand_over(Gathered& gathered, Stream stream) {
  printer_.write(stream, std::exchange(gathered.streams.at(static_cast<std::size_t>(stream)), {}),
                 gathered.tag);
}

void Collator::hand_over_all(Gathered& gathered) {
  hand_over(gathered, Stream::out);
  if (gathered.on_printed) printer_.call_when_written(std::move(gathered.on_printed));
  hand_over(gathered, Stream::err);
  printer_.write(Stream::err, std::exchange(gathered.remarks, {}));
}

Status Collator::take_output(Item& item) {
  Gathered& gathered = gathered_[item.ordinal];
  gathered.tag = std::move(item.tag);
  HeldText& held = gathered.streams.at(static_cast<std::size_t>(item.stream));
  // With --tag, even early output is printed only in whole lines, since each line gets a tag.
  if (item.is_early && !style_.tag) hand_over(gathered, item.stream);
  const bool is_live =
      (item.is_early && style_.tag) ||
      (style_.line_buffer && (!style_.keep_order || item.ordinal == next_ordinal_));
  if (const std::size_t whole = is_live ? item.bytes.rfind('\n') + 1 : 0; whole > 0) {
    RF_CHECK(held.append(spill_, item.bytes.substr(0, whole)));
    hand_over(gathered, item.stream);
    item.bytes.erase(0, whole);
  }
  return held.append(spill_, std::move(item.bytes));
}

Status Collator::take_record(const Record& record, Gathered& gathered) {
  if (style_.json) {
    RF_CHECK(gathered.streams[0].append(spill_, to_json(record) + '\n'));
  } else if (!record.final && !style_.line_buffer) {
    gathered.streams[0] = {};  // The retry will produce the stdout again.
  }
  return gathered.remarks.append(spill_, remarks_on(record, style_.json));
}

Status Collator::take_end(Item& item) {
  Gathered& gathered = gathered_[item.ordinal];
  if (item.record) RF_CHECK(take_record(*item.record, gathered));
  gathered.complete = !item.record || item.record->final;
  gathered.on_printed = std::move(item.on_printed);
  if (!style_.keep_order) {
    hand_over_all(gathered);
    gathered_.erase(item.ordinal);
    return Ok{};
  }
  for (auto first = gathered_.begin();
       first != gathered_.end() && first->first == next_ordinal_ && first->second.complete;
       first = gathered_.erase(first), ++next_ordinal_) {
    hand_over_all(first->second);
  }
  return Ok{};
}

}  // namespace ringfence
