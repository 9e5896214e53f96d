#include "server/observations/frame_places.h"

#include "pipeline/base/status.h"

namespace nightjar {

void FramePlaces::Restore(Places places) {
  std::lock_guard lock(mutex_);
  all_ = std::move(places);
}

bool FramePlaces::Add(const Places& places) {
  std::lock_guard lock(mutex_);
  const bool first = all_.empty() && !places.empty();
  for (const auto& [frame_id, to_stack] : places) all_[frame_id] = unstored_[frame_id] = to_stack;
  return first;
}

Places FramePlaces::All() const {
  std::lock_guard lock(mutex_);
  return all_;
}

absl::Status FramePlaces::Store(Index& index) {
  std::unique_lock lock(mutex_);
  const Places places = std::exchange(unstored_, {});
  lock.unlock();
  for (const auto& [frame_id, to_stack] : places)
    NIGHTJAR_RETURN_IF_ERROR(index.PutPlace(observation_id_, frame_id, to_stack));
  return absl::OkStatus();
}

absl::Status FramePlaces::StoreAll(Index& index) {
  std::unique_lock lock(mutex_);
  unstored_ = all_;
  lock.unlock();
  return Store(index);
}

}  // namespace nightjar
