#include "server/web/bulletin.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "pipeline/base/status.h"
#include "server/insight/notes.h"
#include "server/web/describe.h"

namespace nightjar::web {
namespace {

std::shared_ptr<const Edition::Entry> EntryOf(const ObservationHost& host) {
  ObservationView view = host.View();
  const auto time_of = [&](std::size_t index) {
    const std::vector<FrameView> frames = host.Frames(index, 1);
    return frames.empty() ? view.opened : frames[0].start.value_or(frames[0].received);
  };
  const absl::Time first = time_of(0), last = time_of(std::max<std::size_t>(view.frames, 1) - 1);
  std::optional<Wcs> wcs = insight::WcsOf(host, view);
  const auto entry = std::make_shared<Edition::Entry>(
      Edition::Entry{std::move(view), std::move(wcs), std::min(first, last), std::max(first, last)});
  entry->json = DescribeObservation(host, *entry);
  return entry;
}

// The members "observations" and, for a list that is not made of changes, "older".
std::string ListJson(const Edition::Entries& entries, const std::optional<std::string>& older) {
  std::map<std::pair<absl::Time, std::string_view>, std::string_view> oldest_first;
  for (const auto& [id, entry] : entries) oldest_first[{entry->view.opened, id}] = entry->json;
  std::vector<std::string_view> described;
  for (const auto& [key, json] : oldest_first) described.push_back(json);
  return fmt::format(R"("observations":[{}],"older":{})", fmt::join(described, ","),
                     older ? nlohmann::json(*older).dump() : "null");
}

}  // namespace

using std::chrono::milliseconds;

Bulletin::Bulletin(const Observatory& observatory)
    : observatory_(observatory), first_number_(absl::ToUnixMicros(absl::Now())) {}

Edition Bulletin::After(const Reader& reader) {
  std::unique_lock lock(mutex_);
  AwaitEdition(reader.seen, lock);
  Edition edition{WithRelatives(reader.shown)};
  Edition::Entries news;
  std::vector<std::string> removed;
  std::optional<std::string> older;
  const auto changed = observatory_.ChangedAfter(std::max(reader.listed, first_number_) - first_number_);
  if (changed) {
    for (const std::string& id : *changed) {
      if (!AddEntry(id, news)) removed.push_back(id);
    }
  } else {
    ObservationQuery newest{.newest_first = true, .most = kObservationsInPage};
    older = AddFound(newest, news).value();
    // One that was opened long ago may still be taking frames.
    newest.state = ObservationState::kOpen;
    if (!older->empty()) AddFound(newest, news).IgnoreError();
  }
  AddEntry(reader.shown, news);
  if (!changed || reader.seen == 0) news.insert(edition.observations.begin(), edition.observations.end());
  edition.json = fmt::format(R"("edition":{},"daemon":{},{},"removed":{})", number(), daemon_,
                             ListJson(news, older), nlohmann::json(removed).dump());
  return edition;
}

Edition Bulletin::Around(const std::string& id) {
  const std::lock_guard lock(mutex_);
  PublishIfStale();
  return {WithRelatives(id)};
}

absl::StatusOr<Edition> Bulletin::Find(const ObservationQuery& query) {
  const std::lock_guard lock(mutex_);
  PublishIfStale();  // or an entry might contradict the query that found it
  Edition edition;
  NIGHTJAR_ASSIGN_OR_RETURN(const std::string older, AddFound(query, edition.observations));
  edition.json = ListJson(edition.observations, older);
  return edition;
}

void Bulletin::AwaitEdition(std::uint64_t seen, std::unique_lock<std::mutex>& lock) {
  constexpr milliseconds kLongestWait(5000), kPausePerReader(80), kLongestPause(4000), kNap(200);
  const Clock::time_point deadline = Clock::now() + kLongestWait;
  while (true) {
    const std::uint64_t changes = observatory_.WaitForChange(changes_, milliseconds(0));
    const bool stale = changes != changes_;
    const Clock::time_point due =
        published_ + std::min(kLongestPause, readers_ * kPausePerReader - kPausePerReader / 2);
    if (stale && Clock::now() >= due) Publish(changes);
    if (number() != seen) {
      ++readers_;
      return;
    }
    const Clock::time_point now = Clock::now();
    if (now >= deadline || observatory_.stopping()) return;
    lock.unlock();
    if (stale) {
      std::this_thread::sleep_until(std::min(due, now + kNap));
    } else {
      observatory_.WaitForChange(changes, std::chrono::ceil<milliseconds>(deadline - now));
    }
    lock.lock();
  }
}

void Bulletin::PublishIfStale() {
  const std::uint64_t changes = observatory_.WaitForChange(changes_, milliseconds(0));
  if (changes != changes_) Publish(changes);
}

void Bulletin::Publish(std::uint64_t changes) {
  constexpr std::size_t kMostEntries = 2048, kMostFields = 256;
  const auto changed = observatory_.ChangedAfter(changes_);
  if (!changed || entries_.size() > kMostEntries) entries_.clear();
  if (!changed || relatives_.size() > kMostFields) relatives_.clear();
  Edition::Entries renewed;
  for (const std::string& id : changed.value_or(std::vector<std::string>())) {
    entries_.erase(id);
    if (!AddEntry(id, renewed)) continue;
    const Edition::Entry& entry = *renewed.at(id);
    const auto field = relatives_.find({entry.view.workspace, entry.view.target, entry.view.night});
    if (field != relatives_.end()) field->second.insert(id);
  }
  daemon_ = DescribeDaemon(observatory_);
  changes_ = changes, published_ = Clock::now(), readers_ = 0;
}

bool Bulletin::AddEntry(const std::string& id, Edition::Entries& entries) {
  auto known = entries_.find(id);
  if (known == entries_.end()) {
    const auto host = observatory_.Find(id);
    if (!host.ok()) return false;
    known = entries_.emplace(id, EntryOf(**host)).first;
  }
  entries.insert(*known);
  return true;
}

Edition::Entries Bulletin::WithRelatives(const std::string& id) {
  Edition::Entries entries;
  if (!AddEntry(id, entries)) return entries;
  for (const std::string& other : RelativesOf(entries.at(id)->view)) AddEntry(other, entries);
  return entries;
}

absl::StatusOr<std::string> Bulletin::AddFound(const ObservationQuery& query, Edition::Entries& entries) {
  NIGHTJAR_ASSIGN_OR_RETURN(const FoundObservations page, observatory_.Search(query));
  for (const ObservationView& found : page.found) AddEntry(found.id, entries);
  return page.next;
}

const std::set<std::string>& Bulletin::RelativesOf(const ObservationView& view) {
  const auto [field, is_new] = relatives_.try_emplace({view.workspace, view.target, view.night});
  if (!is_new) return field->second;
  const FoundObservations all =
      observatory_.Search({.workspace = view.workspace, .target = view.target, .newest_first = true}).value();
  std::set<std::pair<std::string, std::string>> seen;  // detectors and filters
  for (const ObservationView& other : all.found) {
    if (other.target != view.target) continue;
    if (seen.emplace(other.detector, other.filter).second || other.night == view.night)
      field->second.insert(other.id);
  }
  return field->second;
}

}  // namespace nightjar::web
