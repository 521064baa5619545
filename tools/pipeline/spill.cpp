#include "tools/pipeline/spill.hpp"

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/io/temporary_file.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMemoryBudget = 8U << 20U;
constexpr std::size_t kBlockSize = 256U << 10U;

}  // namespace

void HeldText::swap(HeldText& other) noexcept {
  std::swap(spill_, other.spill_);
  std::swap(pieces_, other.pieces_);
  std::swap(size_, other.size_);
}

HeldText::~HeldText() {
  if (spill_ == nullptr) return;
  const std::scoped_lock lock(spill_->mutex_);
  for (const Piece& piece : pieces_) {
    spill_->memory_used_ -= piece.bytes.size();
    spill_->file_used_ -= piece.length;
    if (piece.length == 0) continue;
    const int file = spill_->file_.get();
    if (spill_->file_used_ == 0 && ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0) {
      spill_->file_size_ = 0;
    } else {
      fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(piece.offset),
                static_cast<off_t>(piece.length));
    }
  }
}

Status HeldText::append(Spill& spill, std::string bytes) {
  if (bytes.empty()) return Ok{};
  spill_ = &spill;
  size_ += bytes.size();
  const std::scoped_lock lock(spill.mutex_);
  Piece* last = pieces_.empty() ? nullptr : &pieces_.back();
  if (spill.memory_used_ + bytes.size() <= kMemoryBudget) {
    spill.memory_used_ += bytes.size();
    if (last != nullptr && last->length == 0 && last->bytes.size() + bytes.size() <= 4096) {
      last->bytes += bytes;
    } else {
      pieces_.push_back({std::move(bytes)});
    }
    return Ok{};
  }
  if (!spill.file_) spill.file_ = RF_TRY(open_temporary_file());
  RF_CHECK(write_temporary(spill.file_.get(), bytes));
  if (last != nullptr && last->length > 0 && last->offset + last->length == spill.file_size_) {
    last->length += bytes.size();
  } else {
    pieces_.push_back({{}, spill.file_size_, bytes.size()});
  }
  spill.file_size_ += bytes.size();
  spill.file_used_ += bytes.size();
  return Ok{};
}

Status HeldText::read(const std::function<Status(std::string_view)>& consume) const {
  std::string block;
  for (const Piece& piece : pieces_) {
    if (piece.length == 0) RF_CHECK(consume(piece.bytes));
    for (std::uint64_t done = 0; done < piece.length; done += block.size()) {
      block.resize(std::min<std::uint64_t>(kBlockSize, piece.length - done));
      RF_CHECK(read_exactly(spill_->file_.get(), piece.offset + done, block));
      RF_CHECK(consume(block));
    }
  }
  return Ok{};
}

}  // namespace ringfence
