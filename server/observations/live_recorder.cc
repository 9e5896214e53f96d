#include "server/observations/live_recorder.h"

#include <utility>

#include "pipeline/base/status.h"

namespace nightjar {

LiveRecorder::LiveRecorder(Storage& storage, std::string observation_id, std::shared_ptr<FramePlaces> places)
    : storage_(storage), observation_id_(std::move(observation_id)), places_(std::move(places)) {}

void LiveRecorder::Post(News news) {
  std::lock_guard lock(mutex_);
  for (auto& [frame_id, result] : news.results) waiting_.results[frame_id] = std::move(result);
  if (news.live) waiting_.live = std::move(news.live);
  if (news.tracks) waiting_.tracks = std::move(news.tracks);
  if (std::exchange(posted_, true)) return;
  storage_.Record([this](Index& index) { return Write(index); },
                  [self = shared_from_this()](const absl::Status& status) { self->Conclude(status); });
}

void LiveRecorder::DropResults() {
  std::lock_guard lock(mutex_);
  waiting_.results.clear(), waiting_.live.reset();
}

absl::Status LiveRecorder::Write(Index& index) {
  std::unique_lock lock(mutex_);
  const News& news = writing_.emplace(std::exchange(waiting_, {}));
  posted_ = false;
  lock.unlock();
  NIGHTJAR_RETURN_IF_ERROR(places_->Store(index));
  for (const auto& [frame_id, result] : news.results)
    NIGHTJAR_RETURN_IF_ERROR(index.PutResult(observation_id_, result));
  if (news.live) NIGHTJAR_RETURN_IF_ERROR(index.PutLive(observation_id_, *news.live));
  if (!news.tracks) return absl::OkStatus();
  return index.PutTracks(observation_id_, *news.tracks, std::exchange(stored_tracks_, news.tracks).get());
}

void LiveRecorder::Conclude(const absl::Status& status) {
  std::optional<News> written = std::exchange(writing_, std::nullopt);
  std::lock_guard lock(mutex_);
  if (!written) {
    posted_ = false;  // its turn never came
  } else if (!status.ok()) {
    waiting_.results.merge(written->results);
    if (!waiting_.live) waiting_.live = std::move(written->live);
    if (!waiting_.tracks) waiting_.tracks = std::move(written->tracks);
    stored_tracks_.reset();
  }
}

}  // namespace nightjar
