// The finished products, in stacks/ or in memory.
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "server/base/log.h"
#include "server/storage/storage.h"

namespace nightjar {

bool Storage::HoldStack(const std::string& file, const SharedBytes& bytes) {
  Budget::Loan loan = stack_memory_.TryBorrow(bytes.bytes.size());
  if (!loan) return false;
  std::lock_guard lock(mutex_);
  held_stacks_[file] = {bytes, std::move(loan)};
  return true;
}

absl::Status Storage::SaveProducts(const FinishRecord& finish, const std::vector<SharedBytes>& files) {
  const bool temporary = mode() == SpoolMode::kTemporary;
  absl::Status written;
  std::uint64_t bytes = 0;
  for (std::size_t k = 0; k < files.size(); ++k) {
    const std::string& name = finish.products[k].file;
    if (temporary && HoldStack(name, files[k])) continue;
    bytes += files[k].bytes.size();
    if (written.ok()) written = WriteFile(root_ / kStacksFolder / name, files[k].bytes, {.sync = !temporary});
    if (written.ok()) other_file_bytes_ += std::ssize(files[k].bytes);
  }
  if (written.ok()) return written;
  std::lock_guard lock(mutex_);
  const bool is_new = !std::exchange(stacks_problem_, "products cannot be stored: " + MessageOf(written));
  if (is_new) Log(LogLevel::kError, "{}", *stacks_problem_);
  room_for_stacks_ = std::max(room_for_stacks_, bytes);
  return absl::ResourceExhaustedError("the finished stack cannot be stored: " + MessageOf(written));
}

std::optional<SharedBytes> Storage::FindHeldStack(const std::string& file) const {
  std::lock_guard lock(mutex_);
  const auto held = held_stacks_.find(file);
  return held == held_stacks_.end() ? std::nullopt : std::optional(held->second.first);
}

absl::StatusOr<SharedBytes> Storage::LoadStack(const std::string& file) const {
  if (const auto held = FindHeldStack(file)) return *held;
  return ReadFile(root_ / kStacksFolder / file);
}

absl::StatusOr<SharedBytes> Storage::MapStack(const std::string& file) const {
  if (const auto held = FindHeldStack(file)) return *held;
  return MapFile(root_ / kStacksFolder / file);
}

absl::Status Storage::CopyProducts(const FinishRecord& finish, const SetAside& destination) const {
  for (const StoredProduct& product : finish.products) {
    if (const absl::StatusOr<SharedBytes> contents = MapStack(product.file); contents.ok())
      NIGHTJAR_RETURN_IF_ERROR(destination.Copy(root_ / kStacksFolder / product.file, contents->bytes));
  }
  return absl::OkStatus();
}

std::uint64_t Storage::BytesOf(const StoredProduct& product) const {
  std::error_code absent;
  const std::uintmax_t bytes = std::filesystem::file_size(root_ / kStacksFolder / product.file, absent);
  return absent ? 0 : bytes;
}

void Storage::RemoveProducts(const FinishRecord& finish) {
  for (const StoredProduct& product : finish.products) {
    std::error_code ignored;
    const auto bytes = static_cast<std::int64_t>(BytesOf(product));
    if (std::filesystem::remove(root_ / kStacksFolder / product.file, ignored)) other_file_bytes_ -= bytes;
    std::lock_guard lock(mutex_);
    held_stacks_.erase(product.file);
  }
}

}  // namespace nightjar
