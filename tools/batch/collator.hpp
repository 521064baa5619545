#pragma once

#include <array>
#include <map>

#include "tools/pipeline/printer.hpp"
#include "tools/results/journal.hpp"

namespace ringfence {

struct PrintStyle {
  bool json = false;
  bool keep_order = false;
  bool tag = false;
  bool line_buffer = false;
};

/// Gathers each job's output, spilling to disk, and passes it to the printer when it may be
/// printed. It has its own thread, so a stalled reader of our stdout blocks no job's writes.
class Collator {
 public:
  Collator(PrintStyle style, Spill& spill, Printer& printer)
      : style_(style), spill_(spill), printer_(printer) {}
  Status start(std::function<void()> wake);

  /// `ordinal` numbers the jobs from 0, in input order. Every job must end with a final record.
  /// `is_early` prints the bytes at once; the caller must print nothing else until this job ends.
  void add_output(std::uint64_t ordinal, std::string tag, Stream stream, std::string bytes,
                  bool is_early);
  /// `on_printed`, if it is set, is called once the job's stdout has been written.
  void add_record(std::uint64_t ordinal, SharedRecord record, bool had_output,
                  std::function<void()> on_printed);
  /// Prints the saved stdout of a job that an earlier run finished. No record follows it.
  void add_earlier_stdout(std::uint64_t ordinal, std::string tag, std::string bytes,
                          std::function<void()> on_printed);

  bool backlog_exceeds(std::size_t bytes) { return worker_.backlog_exceeds(bytes); }
  std::optional<Error> error() { return worker_.error(); }

 private:
  struct Item {
    std::uint64_t ordinal = 0;
    std::string tag;
    Stream stream = Stream::out;
    std::string bytes;
    SharedRecord record;
    bool is_early = false;
    bool ends_job = false;  // Marks the end of a job that has no record in this run.
    std::function<void()> on_printed;
  };
  struct Gathered {
    std::string tag;
    std::array<HeldText, 2> streams;
    HeldText remarks;
    bool complete = false;
    std::function<void()> on_printed;
  };

  Status take_output(Item& item);
  Status take_record(const Record& record, Gathered& gathered);
  Status take_end(Item& item);
  void hand_over(Gathered& gathered, Stream stream);
  void hand_over_all(Gathered& gathered);

  PrintStyle style_;
  Spill& spill_;
  Printer& printer_;
  std::map<std::uint64_t, Gathered> gathered_;
  std::uint64_t next_ordinal_ = 0;
  Worker<Item> worker_;
};

/// Our own messages about a job for stderr, such as a refused grant or a timeout.
std::string remarks_on(const Record& record, bool records_are_printed);

}  // namespace ringfence
