#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "server/observations/frame_places.h"
#include "server/storage/storage.h"

namespace nightjar {

// Takes an observation's live results to the index, while nobody waits. It has at most one change waiting in
// the journal, which writes whatever is newest when its turn comes. Any thread.
class LiveRecorder : public std::enable_shared_from_this<LiveRecorder> {
 public:
  // Parts that are absent stay as they are.
  struct News {
    std::map<std::string, StoredResult> results;  // by frame id
    std::optional<LiveRecord> live;
    std::shared_ptr<const TrackRecords> tracks;
  };

  LiveRecorder(Storage& storage, std::string observation_id, std::shared_ptr<FramePlaces> places);

  // All of it is stored, or none. What the disk refuses goes with the next news.
  void Post(News news);
  // Forgets such results, because a finishing has stored newer ones.
  void DropResults();

 private:
  // On the journal's thread.
  absl::Status Write(Index& index);
  void Conclude(const absl::Status& status);

  Storage& storage_;
  const std::string observation_id_;
  const std::shared_ptr<FramePlaces> places_;

  std::mutex mutex_;
  News waiting_;
  bool posted_ = false;

  // The journal's own.
  std::optional<News> writing_;
  std::shared_ptr<const TrackRecords> stored_tracks_;  // null when it is not known what the index has
};

}  // namespace nightjar
