#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "server/base/budget.h"
#include "server/observations/arrival.h"

namespace nightjar {

enum class Durability { kPending, kDurable, kNotKept };

struct Answer {
  std::vector<Outcome> outcomes;  // one for each detector
  absl::Status error;
  Durability durability = Durability::kNotKept;
  bool duplicate = false;
};

// Gathers what the workers and the disk say about the detectors of one submitted frame, into one answer and,
// if the disk is the slower, one notice after it. Any thread; the listeners must not block.
class Receipt : public std::enable_shared_from_this<Receipt> {
 public:
  // `memory` is held for as long as any of them has the frame.
  Receipt(std::function<void(Answer)> on_answer, std::function<void(const absl::Status&)> on_stored,
          std::vector<Budget::Loan> memory = {});

  // Before anything else.
  void ExpectParts(std::size_t count);
  // Before that part's outcome can be given.
  void ExpectStoring();
  void Give(std::size_t part, Outcome outcome, bool duplicate = false);
  void Stored(const absl::Status& status);

 private:
  const std::function<void(Answer)> on_answer_;
  const std::function<void(const absl::Status&)> on_stored_;
  const std::vector<Budget::Loan> memory_;

  std::mutex mutex_;
  Answer answer_;
  std::size_t unanswered_ = 0, unstored_ = 0;
  bool stores_ = false, owes_notice_ = false;
  absl::Status stored_;
};

}  // namespace nightjar
