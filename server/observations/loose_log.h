#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "server/base/change_feed.h"
#include "server/storage/storage.h"
#include "server/views/views.h"

namespace nightjar {

// What became of the files that are in no observation: calibration frames, and those that were refused. The
// index has them all, and only the recent ones are in memory. Any thread.
class LooseLog {
 public:
  static constexpr std::int64_t kRecent = 256;

  LooseLog(Storage& storage, ChangeFeed& changes) : storage_(storage), changes_(changes) {}

  // Before it is shared.
  absl::Status Restore();

  // A file that comes to the same end again keeps one entry. `done` is called on the journal's thread, once
  // the entry is stored or the disk has refused it.
  void Add(const FrameView& frame, std::function<void()> done);
  // Ends the notice of an earlier file of this name, because `frame` of this one can be read.
  void NoteReadable(const std::string& name, const FrameRecord& frame);
  void ForgetWorkspace(const std::string& workspace);
  void ForgetBefore(absl::Time received);

  // The recent ones that came after `*cursor`, which starts at 0 and is moved on.
  std::vector<FrameView> After(std::uint64_t* cursor) const;
  // For one who had `cursor` at `time`, perhaps from an earlier run, whose last numbers a crash may have
  // freed.
  std::uint64_t CursorAt(std::uint64_t cursor, absl::Time time) const;
  // The recent ones that could not be used, and in whose place no other has come. The newest is first.
  std::vector<FrameView> Unused() const;
  absl::StatusOr<std::vector<FrameView>> All() const;

 private:
  // Needs the mutex.
  void EndNotices(const std::function<bool(const LooseRecord&)>& is_replaced);

  Storage& storage_;
  ChangeFeed& changes_;

  // Changes are posted under it, so that the index gets them in the same order.
  mutable std::mutex mutex_;
  std::deque<LooseRecord> recent_;  // by number
  std::int64_t last_number_ = 0;
};

}  // namespace nightjar
