#include "uring/jobs/exchange.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>

#include "core/job/bounds.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Removes up to `budget` bytes from `size`, and returns how many.
std::size_t spend(std::size_t& budget, std::size_t size) {
  const std::size_t spent = std::min(budget, size);
  budget -= spent;
  return spent;
}

/// Cuts off the end of the text, and gives its whole pages back to the kernel.
void release_end(std::string& text, std::size_t count) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t size = text.size() - count;
  void* start = &text[size];
  if (std::align(page, page, start, count) != nullptr)
    madvise(start, count - count % page, MADV_DONTNEED);
  text.resize(size);
}

}  // namespace

std::size_t input_bytes(const Job& job) {
  std::size_t bytes = job.stdin_text ? job.stdin_text->size() : 0;
  if (job.expect) bytes += job.expect->size();
  for (const auto& [path, file] : job.files) bytes += file.content.size();
  return bytes;
}

Fallible<> InputFiles::open(const Job& job) {
  if (job.stdin_text) {
    input = RF_TRY(new_memory_file());
    unwritten_.emplace_back(input.get(), *job.stdin_text);
  }
  if (job.expect) {
    expected = RF_TRY(new_memory_file());
    unwritten_.emplace_back(expected.get(), *job.expect);
  }
  if (job.files.empty() && job.collect.empty()) return Ok{};
  exchange = RF_TRY(
      checked_fd(memfd_create("ringfence", MFD_CLOEXEC), Stage::file, "make a file in memory"));
  for (const auto& [path, file] : job.files) unwritten_.emplace_back(exchange.get(), file.content);
  return Ok{};
}

Fallible<bool> InputFiles::fill(const Job& job, std::size_t& budget) {
  if (!std::exchange(is_open_, true)) RF_CHECK(open(job));
  while (!unwritten_.empty() && budget > 0) {
    auto& [file, rest] = unwritten_.front();
    const std::size_t count = spend(budget, rest.size());
    RF_CHECK(write_all(file, rest.substr(0, count)));
    rest.remove_prefix(count);
    if (rest.empty()) unwritten_.pop_front();
  }
  return unwritten_.empty();
}

Fallible<bool> CollectedFiles::read_more(Report& report, const Job& job, int exchange,
                                         std::size_t& budget) {
  for (; index_ < std::min(report.collected.size(), job.collect.size()); ++index_) {
    const auto& size = report.collected[index_];
    if (!size) continue;
    const std::size_t done = kept_.size();
    const std::size_t count = spend(budget, size->kept - done);
    const bool fits = size->kept - done <= kMostCollectedBytes - offset_;
    if (fits && done == 0) kept_.reserve(size->kept);
    if (fits) kept_.resize(done + count);
    if (!fits || std::cmp_not_equal(
                     pread(exchange, &kept_[done], count, static_cast<off_t>(offset_)), count))
      return os_error(Stage::output, "read back", job.collect[index_], EIO);
    offset_ += count;
    if (kept_.size() < size->kept) return false;
    report.measured.files[job.collect[index_]] = {std::exchange(kept_, {}), size->bytes,
                                                  size->kept < size->bytes};
  }
  return true;
}

bool CollectedFiles::read(Report& report, const Job& job, int exchange, std::size_t& budget) {
  try {
    const auto is_done = read_more(report, job, exchange, budget);
    if (is_done) return *is_done;
    report.fault = is_done.error();
  } catch (const std::bad_alloc&) {
    report.measured.files.clear();
    report.fault =
        Fault{Stage::output, ENOMEM, "there was no memory to keep its files; lower output_keep"};
  }
  report.collected.clear();
  return true;
}

void list_produced(Report& report, const Job& job, const LaunchPlanner& planner) {
  if (report.produced_bytes.empty()) return;
  const std::vector<std::string> outputs = job.outputs();
  for (std::size_t index = 0; index < std::min(report.produced_bytes.size(), outputs.size());
       ++index) {
    if (const auto bytes = report.produced_bytes[index])
      report.measured.produced.push_back({tidy_path(planner.absolute(outputs[index])), *bytes});
  }
}

void DeferredFrees::take_inputs(Job& job) {
  if (input_bytes(job) <= kSliceBytes) return;
  if (job.stdin_text) texts_.push_back(std::move(*job.stdin_text));
  if (job.expect) texts_.push_back(std::move(*job.expect));
  for (auto& [path, file] : job.files) texts_.push_back(std::move(file.content));
}

void DeferredFrees::take(Fd memory_file) {
  if (memory_file && std::cmp_greater(lseek(memory_file.get(), 0, SEEK_END), kSliceBytes))
    files_.push_back(std::move(memory_file));
}

void DeferredFrees::free_some(std::size_t& budget) {
  while (!texts_.empty() && budget > 0) {
    release_end(texts_.back(), spend(budget, texts_.back().size()));
    if (texts_.back().empty()) texts_.pop_back();
  }
  while (!files_.empty() && budget > 0) {
    const int file = files_.back().get();
    auto size = static_cast<std::size_t>(std::max<off_t>(lseek(file, 0, SEEK_END), 0));
    size -= spend(budget, size);
    if (size == 0 || ftruncate(file, static_cast<off_t>(size)) != 0) files_.pop_back();
  }
}

}  // namespace ringfence
