// How the library is made: from the frames' stored judgements, and by reading those that have none.
#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/calibration/master_store.h"
#include "pipeline/calibration/slit_matching.h"
#include "pipeline/recipe/layers.h"
#include "server/base/log.h"
#include "server/observations/calibrations.h"
#include "server/storage/stored_header.h"

namespace nightjar {
namespace {

// The level of a frame that has just been added.
double LevelOfLatest(const CalibrationGroups& groups, const std::string& id) {
  const auto group = std::find_if(groups.rbegin(), groups.rend(), [&](const CalibrationGroup& one) {
    return std::ranges::count(one.frames, id, &StoredFrame::id) > 0;
  });
  return group == groups.rend() ? NAN : group->raw_level;
}

// Adds the frames that calibrate `frame`, and theirs in turn. `seen` has the groups that are there already.
void AddCalibrationsOf(const FrameInfo& frame, const CalibrationGroups& groups, const Recipe& recipe,
                       std::set<int>& seen, std::vector<const StoredFrame*>& frames) {
  std::vector<const CalibrationGroup*> chosen = ChooseSlitCalibration(groups, frame, recipe).groups();
  for (const CalibrationGroup* group : ChooseCalibration(groups, frame, recipe).groups())
    chosen.push_back(group);
  for (const CalibrationGroup* group : chosen) {
    if (!group || !seen.insert(group->id).second) continue;
    for (const StoredFrame& member : group->frames) frames.push_back(&member);
    if (!IsReadyMade(group->info())) AddCalibrationsOf(group->info(), groups, recipe, seen, frames);
  }
  if (frame.type != FrameType::kScience) return;
  for (const StoredFrame* sky : ChooseOffSourceSky(groups, frame, recipe)) frames.push_back(sky);
}

}  // namespace

absl::Status Calibrations::LoadEntries() {
  if (has_entries_) return absl::OkStatus();
  NIGHTJAR_ASSIGN_OR_RETURN(StoredCalibrations stored,
                            context_.storage->EarlierCalibrations(workspace_, detector_));
  unread_.reserve(stored.frames.size());
  for (std::size_t k = 0; k < stored.frames.size(); ++k) {
    const std::shared_ptr<KeptFrame> frame = context_.storage->Adopt(std::move(stored.frames[k]));
    const auto entry = entries_.emplace_hint(entries_.end(), frame->record.number,
                                             Entry{frame, std::move(stored.judgements[k])});
    unread_[frame->record.id] = &entry->second;
  }
  for (const std::string& science_id : stored.excluded) {
    if (const std::string id = IdAsStandard(science_id); unread_.contains(id)) withheld_.insert(id);
  }
  has_entries_ = true;
  return absl::OkStatus();
}

void Calibrations::Remember(Entry& entry, Judgement judgement) {
  entry.judgement = std::move(judgement);
  if (context_.storage->mode() != SpoolMode::kOn || entry.status == FrameStatus::kFailed) return;
  context_.storage->Record([number = entry.frame->record.number, judgement = entry.judgement](Index& index) {
    return index.PutJudgement(number, judgement);
  });
}

absl::StatusOr<FrameResult> Calibrations::Offer(CalibrationLibrary& library,
                                                std::shared_ptr<const RawFrame> raw, Entry& entry) {
  const FrameRecord& record = entry.frame->record;
  unread_.erase(record.id);
  const absl::StatusOr<Recipe> recipe = ResolveRecipe(record.settings->recipe, raw->info);
  CalibrationLibrary aside(worker_.device());  // judges one that is withheld
  CalibrationLibrary& judge = withheld_.contains(record.id) ? aside : library;
  const auto add = [&] {
    return judge.Add(context_.storage->ForEngine(entry.frame, raw->info), raw, *recipe, record.preferred);
  };
  absl::StatusOr<FrameResult> added = recipe.ok() ? add() : About(record.name(), recipe.status());
  if (absl::IsResourceExhausted(added.status())) {
    worker_.MakeRoom(this);
    added = add();
  }
  FrameResult result = added.ok() ? *added : FailedResult(record.id, added.status());
  AddWarnings(raw->warnings, &result);
  entry.status = result.status;
  const bool taken = result.status == FrameStatus::kCalibration;
  Remember(entry, result.status == FrameStatus::kFailed
                      ? Judgement()
                      : Judgement{EncodeHeader(raw->info), result.reason,
                                  taken ? LevelOfLatest(judge.masters().groups(), record.id) : NAN,
                                  result.warnings});
  const absl::Status judged = worker_.Judge(added.status());
  if (worker_.failed() && !judged.ok()) return judged;
  return result;
}

bool Calibrations::Recall(CalibrationLibrary& library, Recipes& recipes, Entry& entry) {
  const FrameRecord& record = entry.frame->record;
  std::optional<FrameInfo> info = ParseStoredHeader(entry.judgement.header);
  if (!info || entry.frame->damaged || !entry.frame->loadable) return false;
  const auto [recipe, is_new] =
      recipes.try_emplace({record.settings.get(), info->profile_recipe, info->infrared});
  if (is_new) recipe->second = ResolveRecipe(record.settings->recipe, *info);
  if (!recipe->second.ok()) return false;
  entry.status = entry.judgement.fault.empty() ? FrameStatus::kCalibration : FrameStatus::kRejected;
  if (entry.status == FrameStatus::kRejected || withheld_.contains(record.id)) return true;
  StoredFrame frame = context_.storage->ForEngine(entry.frame, *std::move(info));
  library.masters().Add(std::move(frame), *recipe->second, record.preferred).raw_level =
      entry.judgement.level;
  return true;
}

absl::Status Calibrations::Build() {
  NIGHTJAR_RETURN_IF_ERROR(LoadEntries());
  auto library = std::make_shared<CalibrationLibrary>(worker_.device());
  std::vector<const CalibrationGroup*>& outdated = library->masters().outdated();
  Recipes recipes;
  for (auto& [number, entry] : entries_) {
    // Idle time goes to the masters that the next frames may need, and not to a year's.
    constexpr std::size_t kMostPrepared = 8;
    if (outdated.size() > kMostPrepared) outdated.erase(outdated.begin());
    if (Recall(*library, recipes, entry)) continue;
    const FrameRecord& record = entry.frame->record;
    const absl::StatusOr<std::shared_ptr<const RawFrame>> raw = context_.storage->Load(*entry.frame);
    if (absl::IsResourceExhausted(raw.status())) return raw.status();  // no fault of the frame's
    NIGHTJAR_ASSIGN_OR_RETURN(const FrameResult result, raw.ok() ? Offer(*library, *raw, entry)
                                                                 : FailedResult(record.id, raw.status()));
    if (result.status != FrameStatus::kFailed) continue;
    entry = {entry.frame, {}, FrameStatus::kFailed};
    Log(LogLevel::kError, record.log_fields(), "a calibration frame is left out: {}", result.reason);
  }
  library_ = std::move(library);
  last_used_ = Clock::now();
  worker_.Enrol(shared_from_this());
  return absl::OkStatus();
}

void Calibrations::Preload() {
  if (!library_) Build().IgnoreError();  // the first frame will try again, and be told
}

absl::StatusOr<std::shared_ptr<CalibrationLibrary>> Calibrations::Library() {
  last_used_ = Clock::now();
  if (!library_) NIGHTJAR_RETURN_IF_ERROR(Build());
  asked_for_ = true;
  return library_;
}

absl::StatusOr<bool> Calibrations::ReadUnread(const std::vector<const StoredFrame*>& frames) {
  bool as_judged = true;
  for (const StoredFrame* frame : frames) {
    const auto unread = unread_.find(frame->id);
    if (unread == unread_.end()) continue;
    const absl::StatusOr<std::shared_ptr<const RawFrame>> raw = frame->load();
    if (absl::IsResourceExhausted(raw.status())) return raw.status();
    // A later version may read a header otherwise.
    Judgement& judgement = unread->second->judgement;
    if (!raw.ok() || EncodeHeader((*raw)->info) != judgement.header) judgement = {}, as_judged = false;
    unread_.erase(unread);
  }
  return as_judged;
}

absl::StatusOr<std::shared_ptr<CalibrationLibrary>> Calibrations::LibraryFor(
    const std::vector<FrameInfo>& frames, const Recipe& recipe) {
  while (true) {
    NIGHTJAR_ASSIGN_OR_RETURN(std::shared_ptr<CalibrationLibrary> library, Library());
    if (unread_.empty()) return library;
    std::set<int> seen;
    std::vector<const StoredFrame*> needed;
    for (const FrameInfo& frame : frames)
      AddCalibrationsOf(frame, library->masters().groups(), recipe, seen, needed);
    NIGHTJAR_ASSIGN_OR_RETURN(const bool as_judged, ReadUnread(needed));
    if (as_judged || !CanRebuild()) return library;
    ++revision_;
    library_.reset();
  }
}

}  // namespace nightjar
