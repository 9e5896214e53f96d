#include "server/web/bulletin.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "server/insight/notes.h"
#include "server/web/describe.h"

namespace nightjar::web {
namespace {

std::shared_ptr<const Edition::Entry> EntryOf(const std::shared_ptr<ObservationHost>& host,
                                              ObservationView view) {
  const auto time_of = [&](std::size_t index) {
    const std::vector<FrameView> frames = host->Frames(index, 1);
    return frames.empty() ? view.opened : frames[0].start.value_or(frames[0].received);
  };
  const absl::Time first = time_of(0), last = time_of(std::max<std::size_t>(view.frames, 1) - 1);
  std::optional<Wcs> wcs = insight::WcsOf(*host, view);
  const auto entry = std::make_shared<Edition::Entry>(
      Edition::Entry{host, std::move(view), std::move(wcs), std::min(first, last), std::max(first, last)});
  entry->json = DescribeObservation(*entry);
  return entry;
}

}  // namespace

using std::chrono::milliseconds;

Bulletin::Bulletin(const Observatory& observatory) : observatory_(observatory) {}

std::shared_ptr<const Edition> Bulletin::After(std::uint64_t seen) {
  constexpr milliseconds kLongestWait(5000), kPausePerReader(80), kLongestPause(4000), kNap(200);
  const Clock::time_point deadline = Clock::now() + kLongestWait;
  std::unique_lock lock(mutex_);
  while (true) {
    const std::uint64_t changes = observatory_.WaitForChange(changes_, milliseconds(0));
    const bool stale = !edition_ || changes != changes_;
    const Clock::time_point due =
        published_ + std::min(kLongestPause, readers_ * kPausePerReader - kPausePerReader / 2);
    if (stale && Clock::now() >= due) Publish(changes);
    if (edition_->number != seen) {
      ++readers_;
      return edition_;
    }
    const Clock::time_point now = Clock::now();
    if (now >= deadline || observatory_.stopping()) return edition_;
    lock.unlock();
    if (stale) {
      std::this_thread::sleep_until(std::min(due, now + kNap));
    } else {
      observatory_.WaitForChange(changes, std::chrono::ceil<milliseconds>(deadline - now));
    }
    lock.lock();
  }
}

void Bulletin::NoteUsedFiles(const Edition& next) {
  for (const auto& [id, entry] : next.observations) {
    const bool known = edition_ && edition_->observations.contains(id);
    const std::size_t seen = known ? edition_->observations.at(id)->view.frames : 0;
    if (seen >= entry->view.frames || !unused_.Awaits(entry->view.updated)) continue;
    for (const FrameView& frame : entry->host->Frames(seen, entry->view.frames - seen))
      unused_.TakeUsed(frame);
  }
}

void Bulletin::Publish(std::uint64_t changes) {
  auto next = std::make_shared<Edition>();
  next->number = edition_ ? edition_->number + 1 : absl::ToUnixMicros(absl::Now());
  std::vector<std::string_view> described;
  for (const auto& host : observatory_.Observations()) {
    ObservationView view = host->View();
    auto& entry = next->observations[view.id];
    if (edition_ && edition_->observations.contains(view.id)) entry = edition_->observations.at(view.id);
    if (!entry || entry->host != host || entry->view.revision != view.revision ||
        entry->view.bounds != view.bounds) {
      entry = EntryOf(host, std::move(view));
    }
    described.push_back(entry->json);
  }
  std::uint64_t cursor = 0;
  const std::vector<FrameView> loose = observatory_.LooseFrames(&cursor);
  unused_.TakeLoose(loose);
  NoteUsedFiles(*next);
  next->json =
      fmt::format(R"("edition":{},"daemon":{},"observations":[{}])", next->number,
                  DescribeDaemon(observatory_.Problems(), loose, unused_), fmt::join(described, ","));
  edition_ = std::move(next);
  changes_ = changes, published_ = Clock::now(), readers_ = 0;
}

}  // namespace nightjar::web
