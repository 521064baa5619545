#include "uring/jobs/exchange.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "core/job/bounds.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Fallible<> read_collected(Report& report, const Job& job, const Fd& exchange) {
  std::uint64_t at = 0;
  for (std::size_t index = 0; index < std::min(report.collected.size(), job.collect.size());
       ++index) {
    const auto& size = report.collected[index];
    if (!size) continue;
    std::string kept(std::min(size->kept, kMostCollectedBytes - at), '\0');
    const ssize_t count = pread(exchange.get(), kept.data(), kept.size(), static_cast<off_t>(at));
    if (std::cmp_not_equal(count, size->kept))
      return os_error(Stage::output, "read back", job.collect[index], EIO);
    at += size->kept;
    report.measured.files[job.collect[index]] = {std::move(kept), size->bytes,
                                                 size->kept < size->bytes};
  }
  return Ok{};
}

}  // namespace

Fallible<Fd> make_exchange(const Job& job) {
  Fd exchange = RF_TRY(
      checked_fd(memfd_create("ringfence", MFD_CLOEXEC), Stage::file, "make a file in memory"));
  for (const auto& [path, file] : job.files) RF_CHECK(write_all(exchange.get(), file.content));
  return exchange;
}

void complete_report(Report& report, const Job& job, const LaunchPlanner& planner,
                     const Fd& exchange) {
  for (std::size_t index = 0; index < std::min(report.produced_bytes.size(), job.produce.size());
       ++index) {
    report.measured.produced.push_back(
        {tidy_path(planner.absolute(job.produce[index])), report.produced_bytes[index]});
  }
  try {
    if (auto read = read_collected(report, job, exchange); !read) report.fault = read.error();
  } catch (const std::bad_alloc&) {
    report.measured.files.clear();
    report.fault =
        Fault{Stage::output, ENOMEM, "there was no memory to keep its files; lower output_keep"};
  }
}

}  // namespace ringfence
