// How the registry takes up what an earlier run stored.
#include <algorithm>

#include "pipeline/base/status.h"
#include "server/base/log.h"
#include "server/registry/registry.h"

namespace nightjar {

void Registry::SpreadDetectors(const std::vector<FrameRecord>& last_frames,
                               const std::map<std::string, std::size_t>& homes) {
  constexpr std::int64_t kFramesWeighed = 4096;
  std::vector<FrameRecord> frames;
  if (workers_.size() > 1) {
    context_.storage
        ->Read([&](Index& index) {
          NIGHTJAR_ASSIGN_OR_RETURN(frames, index.FramesBelow(INT64_MAX, kFramesWeighed));
          return absl::OkStatus();
        })
        .IgnoreError();  // then each detector counts with its last frame
  }
  const std::int64_t first_weighed = frames.empty() ? INT64_MAX : frames.front().number;
  frames.insert(frames.begin(), last_frames.begin(),
                std::ranges::lower_bound(last_frames, first_weighed, {}, &FrameRecord::number));

  // The index has no sizes in pixels, so each detector's latest readable frame stands for its others.
  std::map<std::string, double> pixels;
  absl::Time newest = absl::InfinitePast();
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    newest = std::max(newest, frame->received);
    if (workers_.size() == 1 || pixels.contains(frame->detector)) continue;
    KeptFrame glimpse(*frame, true);
    if (const auto info = context_.storage->Describe(glimpse); info.ok())
      pixels[frame->detector] = PixelsOf(*info);
  }
  // The time for which the daemon was stopped says nothing of the cameras.
  const double now = SteadySeconds();
  for (const FrameRecord& frame : frames)
    balancer_.CountFrame(frame.detector, pixels[frame.detector],
                         now - absl::ToDoubleSeconds(newest - frame.received));
  balancer_.PlaceAll(homes, now);
}

void Registry::Restore(IndexContents contents, const std::map<std::string, std::size_t>& homes) {
  std::lock_guard lock(mutex_);
  SpreadDetectors(contents.last_frames, homes);
  for (const FrameRecord& frame : contents.last_frames) {
    Detector& detector = DetectorFor(frame.workspace, frame.detector);
    detector.has_others = true, detector.first_calibration = absl::InfinitePast();
    // The index does not say which private workspaces are batches.
    if (!frame.workspace.empty()) continue;
    context_.metrics.NoteArrival(frame.detector, "", frame.received);
    detector.calibrations->worker().Post([calibrations = detector.calibrations] {
      calibrations->Preload();
      return absl::OkStatus();
    });
  }
  for (ObservationOutline& outline : contents.observations) {
    outline.revision = context_.first_revision + 1;
    const auto member = std::make_shared<Member>(Member{std::move(outline)});
    const ObservationRecord& record = member->outline.record;
    if (!members_.emplace(record.id, member).second) continue;
    oldest_first_.push_back(member);
    if (member->outline.extent.frames > 0)
      DetectorFor(record.workspace, record.detector).members.push_back(member);
    if (const absl::Status loaded = member->finished() ? absl::OkStatus() : Load(member); !loaded.ok())
      Log(LogLevel::kError, record.log_fields(), "observation {} cannot resume: {}", record.id,
          MessageOf(loaded));
  }

  for (auto& [key, detector] : detectors_) {
    std::ranges::sort(detector.members, {},
                      [](const auto& member) { return member->outline.extent.last_frame; });
    for (const auto& member : detector.members) {
      const auto engine = member->observation ? member->observation->live() : nullptr;
      if (engine && member->observation->history().resident()) engine->Resume();
    }
    // An instrument is probably still sending to this one, so its live stack is rebuilt at once.
    if (key.first.empty() && !detector.members.empty()) {
      const Member& present = *detector.members.back();
      if (present.observation && !present.finished()) present.observation->NoteWatched();
    }
  }
}

}  // namespace nightjar
