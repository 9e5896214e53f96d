#pragma once

#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "server/base/channel.h"
#include "server/storage/index.h"
#include "server/storage/spool.h"

namespace nightjar {

// One change to the data folder. The parts that are present run in this order: `write` on any thread, beside
// the writes of other files, and the rest on the journal's own.
struct Change {
  std::function<absl::Status(Spool::Unflushed*)> write;
  std::function<absl::Status(Index&)> record;  // once the files are on the disk
  std::function<void(const absl::Status&)> done;
  std::int64_t file = Spool::kProbeNumber;  // the number of the one that `write` writes
  // If it fails, `record` joins each later commit until one succeeds. For what has happened already.
  bool insist = false;
};

// The thread that makes changes, in the order posted. Those that are waiting share one flush and one commit.
class Journal {
 public:
  // Changes that share a flush. Each holds a descriptor until then.
  static constexpr std::size_t kMostInBatch = 64;

  // Without an index nothing is recorded or flushed.
  explicit Journal(std::unique_ptr<Index> index);
  // Makes the changes that are left.
  ~Journal();

  void Post(Change change) { changes_.Push(std::move(change)); }
  // The future takes the place of `done`.
  std::future<absl::Status> PostAwaited(Change change);
  // Waits for the changes so far, and for those that they post, and leaves the index whole in its one file.
  absl::Status Checkpoint();
  // Why the last changes failed, if they did.
  std::optional<std::string> problem() const;

 private:
  // Takes a batch from the front.
  void Apply(std::deque<Change>& waiting);

  std::unique_ptr<Index> index_;
  Channel<Change> changes_;
  std::vector<std::function<absl::Status(Index&)>> owed_;  // of the changes that insist
  mutable std::mutex mutex_;
  std::optional<std::string> problem_;
  std::thread thread_;
};

}  // namespace nightjar
