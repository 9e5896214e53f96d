#include "server/storage/adoption.h"

#include <algorithm>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "server/storage/journal.h"

namespace nightjar {
namespace {

namespace fs = std::filesystem;

// So that `nightjar submit` finds the FITS files among those set aside.
std::string SetAsideName(const fs::path& file) {
  const SharedBytes contents = MapFile(file).value_or(SharedBytes());
  const std::string_view text = AsText(contents.bytes);
  return file.stem().string() + (text.starts_with("SIMPLE  =")  ? ".fits"
                                 : text.starts_with("\x1f\x8b") ? ".fits.gz"
                                                                : ".frame");
}

absl::StatusOr<ObservationRecord> ObservationFor(Index& index, ObservationRecord wanted) {
  // A client may have given the id of a removed observation to another.
  for (;; wanted.id += "-recovered") {
    NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<ObservationRecord> known, index.FindObservation(wanted.id));
    if (!known) return wanted;
    if (known->workspace != wanted.workspace ||
        (!known->detector.empty() && known->detector != wanted.detector))
      continue;
    wanted.updated = std::max(wanted.updated, known->updated);
    return wanted;
  }
}

}  // namespace

void Adoption::Postpone(std::size_t files, const absl::Status& cause) {
  postponed_ += files;
  postponed_for_.Update(cause);
}

void Adoption::SetFileAside(std::int64_t number, std::string_view reason) {
  const fs::path path = spool_.PathOf(number), sidecar = spool_.SidecarOf(number);
  absl::Status moved = set_aside_.Take(path, SetAsideName(path));
  if (moved.ok() && Exists(sidecar)) moved = set_aside_.Take(sidecar);
  if (!moved.ok()) return Postpone(1, moved);
  Log(last_batch_ ? LogLevel::kInfo : LogLevel::kWarning, "{} is set aside: {}", path.string(), reason);
  if (!last_batch_) ++set_aside_files_;
}

// Format 1 gave the numbers of its newest frames out again once those were removed, so the last rows of an
// old index may name other frames' files. The first row that has its own file vouches for all before it.
absl::StatusOr<bool> Adoption::SetAsideStrangers(Index& index) {
  bool any = false;
  for (std::int64_t number = INT64_MAX;;) {
    NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<FrameRecord> before, index.FramesBelow(number, 1));
    if (before.empty()) return any;
    const FrameRecord& frame = before.front();
    number = frame.number;
    if (!Exists(spool_.PathOf(number))) continue;
    const absl::StatusOr<Trailer> trailer = spool_.TrailerOf(number);
    if (absl::IsUnavailable(trailer.status())) return any;
    if (trailer.ok() ? trailer->frame.checksum == frame.checksum : spool_.Verify(frame).ok()) return any;
    SetFileAside(number, fmt::format("it is damaged, or is not the frame {}", frame.name()));
    any = true;
  }
}

void Adoption::Adopt(Index& index, const std::set<std::int64_t>& unknown, bool last_batch) {
  if (unknown.empty()) return;
  last_batch_ = last_batch;
  const absl::Status recorded = index.Transaction([&] { return AdoptAll(index, unknown); });
  if (recorded.ok()) return;
  adopted_ = postponed_ = 0;
  const auto stays = [&](std::int64_t number) { return Exists(spool_.PathOf(number)); };
  Postpone(std::ranges::count_if(unknown, stays), recorded);
}

absl::Status Adoption::AdoptAll(Index& index, const std::set<std::int64_t>& unknown) {
  std::size_t left = unknown.size();
  for (const std::int64_t number : unknown) {
    absl::StatusOr<Trailer> trailer = spool_.TrailerOf(number);
    // A power cut can leave holes in the files of the last batch. Damage to others is found when they are
    // read, as for any frame, so that rebuilding an index need not read terabytes.
    absl::Status sound = trailer.status();
    if (left-- <= Journal::kMostInBatch && sound.ok() && !spool_.Verify(trailer->frame).ok())
      sound = absl::DataLossError("it fails its checksum");
    if (sound.ok()) {
      NIGHTJAR_RETURN_IF_ERROR(AdoptOne(index, *std::move(trailer)));
    } else if (absl::IsUnavailable(sound)) {
      Postpone(1, sound);
    } else {
      SetFileAside(number, MessageOf(sound));
    }
  }
  for (const fs::path& folder : adopted_folders_) NIGHTJAR_RETURN_IF_ERROR(SyncPath(folder));
  return absl::OkStatus();
}

absl::Status Adoption::AdoptOne(Index& index, Trailer trailer) {
  FrameRecord& frame = trailer.frame;
  NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<FrameRecord> known,
                            index.FindFrame(frame.workspace, frame.detector, frame.id));
  if (known && Exists(spool_.PathOf(known->number))) {
    SetFileAside(frame.number, fmt::format("another file has its id, '{}'", frame.id));
    return absl::OkStatus();
  }
  if (known) {  // the frame was removed and its id used again, after the index was copied
    NIGHTJAR_RETURN_IF_ERROR(index.RemoveFrame(known->number));
    NIGHTJAR_RETURN_IF_ERROR(index.ForgetRemovals({known->number}));
  }
  if (!frame.observation_id.empty()) {
    NIGHTJAR_ASSIGN_OR_RETURN(const ObservationRecord observation,
                              ObservationFor(index, std::move(trailer.observation)));
    frame.observation_id = observation.id;
    NIGHTJAR_RETURN_IF_ERROR(index.Put(observation));
    NIGHTJAR_RETURN_IF_ERROR(index.Reopen(observation.id));
  }
  // A client that sends it again is told that it is durable.
  const fs::path path = spool_.PathOf(frame.number);
  NIGHTJAR_RETURN_IF_ERROR(SyncPath(path));
  adopted_folders_.insert({path.parent_path(), path.parent_path().parent_path()});
  Log(LogLevel::kInfo, frame.log_fields(), "frame {} is adopted from {}", frame.id, path.string());
  ++adopted_;
  return index.Put(frame);
}

void Adoption::Report(std::vector<std::string>& problems) const {
  if (last_batch_) {
    Log(LogLevel::kInfo,
        "the last run ended while it was storing frames: {} that were whole are adopted, and none that was "
        "durable is affected",
        adopted_);
  } else if (adopted_ > 0) {
    problems.push_back(fmt::format(
        "the index lacked {} of the spool's frames, which were adopted, and their observations are open: "
        "if it was an old copy, the marks and exclusions made since then are lost",
        adopted_));
  }
  if (set_aside_files_ > 0) {
    problems.push_back(fmt::format(
        "{} of the spool's files could not be adopted, and are now in {}: the log says why, and 'nightjar "
        "submit' takes those that are whole FITS files",
        set_aside_files_, set_aside_.folder().string()));
  }
  if (postponed_ > 0) {
    problems.push_back(fmt::format(
        "{} of the spool's files are not in the index and cannot be read or recorded, so they wait for the "
        "next start ({})",
        postponed_, MessageOf(postponed_for_)));
  }
}

}  // namespace nightjar
