#include "server/intake/receipt.h"

namespace nightjar {

Receipt::Receipt(std::function<void(Answer)> on_answer, std::function<void(const absl::Status&)> on_stored,
                 std::vector<Budget::Loan> memory)
    : on_answer_(std::move(on_answer)), on_stored_(std::move(on_stored)), memory_(std::move(memory)) {}

void Receipt::ExpectParts(std::size_t count) {
  std::lock_guard lock(mutex_);
  answer_ = {.outcomes = std::vector<Outcome>(count), .duplicate = true};
  unanswered_ = count;
}

void Receipt::ExpectStoring() {
  std::lock_guard lock(mutex_);
  stores_ = true;
  ++unstored_;
}

void Receipt::Give(std::size_t part, Outcome outcome, bool duplicate) {
  std::lock_guard lock(mutex_);
  // Asking for the frame again outranks any other error.
  if (answer_.error.ok() || absl::IsUnavailable(outcome.error)) answer_.error = outcome.error;
  answer_.duplicate &= duplicate;
  answer_.outcomes[part] = std::move(outcome);
  if (--unanswered_ > 0) return;

  // A failure goes in a notice, which has room for the reason.
  owes_notice_ = stores_ && !absl::IsUnavailable(answer_.error);
  if (owes_notice_) {
    owes_notice_ = unstored_ > 0 || !stored_.ok();
    answer_.durability = owes_notice_ ? Durability::kPending : Durability::kDurable;
  }
  on_answer_(std::move(answer_));
  if (owes_notice_ && unstored_ == 0) on_stored_(stored_);
}

void Receipt::Stored(const absl::Status& status) {
  std::lock_guard lock(mutex_);
  stored_.Update(status);
  if (--unstored_ == 0 && owes_notice_) on_stored_(stored_);
}

}  // namespace nightjar
