// The night's state, published in editions that all pages share.
//
// A page asks for the edition after the one that it shows, and waits until there is one. So a slow page skips
// editions, and a stalled one costs nothing. The more pages took an edition, the later the next may come,
// which bounds what they cost together however fast the frames arrive.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/observations/observatory.h"
#include "server/web/unused_files.h"

namespace nightjar::web {

struct Edition {
  struct Entry {
    std::shared_ptr<ObservationHost> host;
    ObservationView view;
    std::optional<Wcs> wcs;              // of its stack coordinates
    absl::Time first_frame, last_frame;  // when they began, or else came
    std::string json;
  };

  std::uint64_t number = 0;                                          // grows across restarts too
  std::map<std::string, std::shared_ptr<const Entry>> observations;  // by id
  std::string json;  // members of an object, without the braces
};

class Bulletin {
 public:
  explicit Bulletin(const Observatory& observatory);

  // The newest edition, once it is not number `seen`, or after five seconds, or when the daemon stops.
  std::shared_ptr<const Edition> After(std::uint64_t seen);

 private:
  using Clock = std::chrono::steady_clock;
  void Publish(std::uint64_t changes);
  // Tells `unused_` of the frames that `next` has and the last edition lacked.
  void NoteUsedFiles(const Edition& next);

  const Observatory& observatory_;
  std::mutex mutex_;
  std::shared_ptr<const Edition> edition_;
  UnusedFiles unused_;
  std::uint64_t changes_ = 0;  // the observatory's count, when `edition_` was made
  Clock::time_point published_;
  int readers_ = 0;  // of `edition_`
};

}  // namespace nightjar::web
