#include "server/storage/journal.h"

#include <set>

#include "pipeline/base/status.h"
#include "server/base/log.h"
#include "server/base/side_by_side.h"

namespace nightjar {
namespace {

// How many changes from the front can be made together. A second write of one file must see the first.
std::size_t BatchSize(const std::deque<Change>& waiting) {
  std::set<std::int64_t> files;
  std::size_t size = 0;
  while (size < std::min(waiting.size(), Journal::kMostInBatch) &&
         (!waiting[size].write || files.insert(waiting[size].file).second))
    ++size;
  return size;
}

}  // namespace

Journal::Journal(std::unique_ptr<Index> index) : index_(std::move(index)) {
  thread_ = std::thread([this] {
    NameThisThread("journal");
    for (std::deque<Change> waiting; changes_.Take(&waiting);) {
      while (!waiting.empty()) Apply(waiting);
    }
  });
}

Journal::~Journal() {
  changes_.Close();
  thread_.join();
}

std::future<absl::Status> Journal::PostAwaited(Change change) {
  const auto outcome = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> future = outcome->get_future();
  change.done = [outcome](const absl::Status& status) { outcome->set_value(status); };
  Post(std::move(change));
  return future;
}

absl::Status Journal::Checkpoint() {
  if (!index_) return absl::OkStatus();
  const auto outcome = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> future = outcome->get_future();
  const Change checkpoint = {
      .done = [this, outcome](const absl::Status&) { outcome->set_value(index_->Checkpoint()); }};
  Post({.done = [this, checkpoint](const absl::Status&) { Post(checkpoint); }});
  return future.get();
}

std::optional<std::string> Journal::problem() const {
  std::lock_guard lock(mutex_);
  return problem_;
}

void Journal::Apply(std::deque<Change>& waiting) {
  std::vector<absl::Status> outcomes(BatchSize(waiting));
  std::vector<std::size_t> writes;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (waiting[i].write) writes.push_back(i);
  }
  Spool::Unflushed unflushed;
  SideBySide(writes.size(), Spool::kMostWriters, [&](std::size_t k) {
    outcomes[writes[k]] = waiting[writes[k]].write(index_ ? &unflushed : nullptr);
  });
  bool records = false;
  for (std::size_t i = 0; i < outcomes.size(); ++i) records |= waiting[i].record && outcomes[i].ok();
  absl::Status shared = unflushed.Flush();
  if (shared.ok() && index_ && records) {
    shared = index_->Transaction([&] {
      for (auto record = owed_.begin(); record != owed_.end(); ++record) {
        const absl::Status made = (*record)(*index_);
        if (absl::IsDataLoss(made)) owed_.erase(record);  // or it would fail every later commit
        NIGHTJAR_RETURN_IF_ERROR(made);
      }
      for (std::size_t i = 0; i < outcomes.size(); ++i) {
        if (waiting[i].record && outcomes[i].ok()) NIGHTJAR_RETURN_IF_ERROR(waiting[i].record(*index_));
      }
      return absl::OkStatus();
    });
    if (shared.ok()) owed_.clear();
  }

  absl::Status worst;
  for (absl::Status& outcome : outcomes) {
    outcome.Update(shared);
    worst.Update(outcome);
  }
  {
    std::lock_guard lock(mutex_);
    if (!worst.ok()) {
      if (!problem_) Log(LogLevel::kError, "frames cannot be stored: {}", MessageOf(worst));
      problem_ = MessageOf(worst);
    } else if (!writes.empty() && problem_) {
      Log(LogLevel::kWarning, "frames are being stored again");
      problem_.reset();
    }
  }
  for (const absl::Status& outcome : outcomes) {
    // One that met a damaged page would make every later commit fail.
    if (waiting.front().insist && !outcome.ok() && !absl::IsDataLoss(outcome))
      owed_.push_back(waiting.front().record);
    if (waiting.front().done) waiting.front().done(outcome);
    waiting.pop_front();
  }
}

}  // namespace nightjar
