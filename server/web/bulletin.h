// The night's state, published in editions that all pages share.
//
// A page asks for the edition after the one that it shows, and waits until there is one. So a slow page skips
// editions, and a stalled one costs nothing. The more pages took an edition, the later the next may come,
// which bounds what they cost together however fast the frames arrive.
//
// A page gets the newest observations once, and from then on only those that change. So a frame costs the
// same however many observations are stored.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "server/observations/observatory.h"

namespace nightjar::web {

inline constexpr std::size_t kObservationsInPage = 60;

// What one page is told.
struct Edition {
  // It does not hold the observation, which would then stay loaded.
  struct Entry {
    ObservationView view;
    std::optional<Wcs> wcs;              // of its stack coordinates
    absl::Time first_frame, last_frame;  // when they began, or else came
    std::string json;
  };

  using Entries = std::map<std::string, std::shared_ptr<const Entry>>;  // by id

  Entries observations;
  std::string json;  // members of an object, without the braces
};

// Any thread.
class Bulletin {
 public:
  // Editions have numbers, which grow across restarts too. 0 stands for none.
  struct Reader {
    std::uint64_t seen = 0;    // the edition in which it has the shown observation
    std::uint64_t listed = 0;  // the edition in which it has the list
    std::string shown;         // an id
  };

  explicit Bulletin(const Observatory& observatory);

  // The newest edition, once it is not number `seen`, or after five seconds, or when the daemon stops. Its
  // `observations` are the shown one and its relatives.
  Edition After(const Reader& reader);
  // Those alone, at once.
  Edition Around(const std::string& id);
  // Its `observations` are those that answer the query.
  absl::StatusOr<Edition> Find(const ObservationQuery& query);

 private:
  using Clock = std::chrono::steady_clock;
  using Field = std::tuple<std::string, std::string, std::string>;  // workspace, target and night

  std::uint64_t number() const { return first_number_ + changes_; }
  // All of these need the mutex.
  void AwaitEdition(std::uint64_t seen, std::unique_lock<std::mutex>& lock);
  void Publish(std::uint64_t changes);
  void PublishIfStale();
  // False if there is no such observation.
  bool AddEntry(const std::string& id, Edition::Entries& entries);
  Edition::Entries WithRelatives(const std::string& id);
  // Gives the key at which the rest begin.
  absl::StatusOr<std::string> AddFound(const ObservationQuery& query, Edition::Entries& entries);
  // The ids of the observations of that target in that night, and of its latest in each filter and detector.
  const std::set<std::string>& RelativesOf(const ObservationView& view);

  const Observatory& observatory_;
  const std::uint64_t first_number_;
  std::mutex mutex_;
  std::uint64_t changes_ = 0;  // the observatory's count at the last edition
  std::string daemon_;         // its JSON at that time
  Clock::time_point published_;
  int readers_ = 0;  // of the last edition
  // What pages have asked for lately, kept up to date by each edition.
  Edition::Entries entries_;
  std::map<Field, std::set<std::string>> relatives_;
};

}  // namespace nightjar::web
