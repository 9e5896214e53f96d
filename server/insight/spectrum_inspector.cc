#include "server/insight/spectrum_inspector.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/spectra/names.h"
#include "server/insight/notes.h"
#include "server/insight/stack_access.h"
#include "server/insight/standing.h"

namespace nightjar::insight {
namespace {

absl::Status CheckOfSpectra(const ObservationView& view) {
  if (!IsOfAnotherKind(view)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("observation {} is of {}, and has no spectra", view.id, view.kind_name));
}

// Frames that wait, or that the user excluded, say nothing about the sky.
std::vector<photometry::FrameYield> AllYields(const ObservationHost& host) {
  std::vector<photometry::FrameYield> yields;
  for (const FrameView& frame : host.Frames()) {
    if (frame.result.status == FrameStatus::kPending || frame.result.excluded) continue;
    yields.push_back(YieldOf(frame.result, frame.exposure, 1));
    if (frame.start) yields.back().start = absl::ToDoubleSeconds(*frame.start - absl::UnixEpoch());
  }
  return yields;
}

// A track goes by all that its figures depend on, which the mark's name and goal are not.
std::string TrackNameOf(const spectra::RangeMark& mark) {
  return spectra::NoteOfRange(
      {.low = mark.low, .high = mark.high, .slit_position = mark.slit_position, .bin = mark.bin}, 0);
}

bool GrowAlike(const TrackRecords::value_type& one, const TrackRecords::value_type& other) {
  const auto snr = [](const photometry::GrowthPoint& point) { return point.detection.snr(); };
  return one.first == other.first && one.second.lineup == other.second.lineup &&
         std::ranges::equal(one.second.growth, other.second.growth, {}, snr, snr);
}

// What was last measured, for while the spectra are off the device.
RangeReport Recall(const spectra::RangeMark& mark, const TrackRecords& tracks, const ObservationView& view,
                   const Yields& yields) {
  const auto found = tracks.find(TrackNameOf(mark));
  const TrackRecord* track = found == tracks.end() ? nullptr : &found->second;
  RangeReport report{.mark = mark, .rebuilding = AwaitsRebuild(view, yields, track)};
  if (!track || track->growth.empty() || !yields.Continues(track->lineup)) return report;
  report.outlook = {track->place.x, track->growth,
                    photometry::Predict(std::span(track->growth).last(1), yields.recent(), mark.goal)};
  return report;
}

absl::Status SetAperture(ObservationHost& host, const std::string& name, std::optional<std::string> value) {
  NIGHTJAR_RETURN_IF_ERROR(host.SetNote(std::string(spectra::kAperturePrefix) + name, std::move(value)));
  host.NoteWatched();
  // An engine reads the notes when it is next used, and there may be no frame to come.
  return host.Run([](Engine&) { return absl::OkStatus(); });
}

}  // namespace

bool IsOfSpectra(const ObservationView& view) {
  return view.kind_name == spectra::kKindName;
}

bool IsOfAnotherKind(const ObservationView& view) {
  return !view.kind_name.empty() && !IsOfSpectra(view);
}

absl::StatusOr<std::shared_ptr<const spectra::LiveView>> SpectrumInspector::Spectra() {
  NIGHTJAR_RETURN_IF_ERROR(CheckOfSpectra(host_.View()));
  host_.NoteWatched();
  if (!IsMeasurable(host_.View())) NIGHTJAR_RETURN_IF_ERROR(host_.AwaitLiveStack());
  const std::lock_guard lock(fetching_);
  const ObservationView view = host_.View();
  std::vector<spectra::PlacedObject> placed = Placed();
  if (spectra_ && view.stack_revision <= revision_ && placed == placed_) return spectra_;
  Product product;
  const absl::Status fetched = host_.Run([&](Engine& engine) -> absl::Status {
    NIGHTJAR_ASSIGN_OR_RETURN(product, engine.Download(spectra::kSpectrumProduct));
    return absl::OkStatus();
  });
  if (absl::IsFailedPrecondition(fetched) && spectra_ && view.stack.frames > 0) return spectra_;
  NIGHTJAR_RETURN_IF_ERROR(fetched);
  revision_ = view.revision, placed_ = std::move(placed);
  return spectra_ = std::make_shared<const spectra::LiveView>(spectra::ViewOfProduct(product));
}

absl::Status SpectrumInspector::MarkRange(const spectra::RangeMark& mark) {
  NIGHTJAR_RETURN_IF_ERROR(CheckNameAndGoal(mark.name, mark.goal));
  NIGHTJAR_RETURN_IF_ERROR(spectra::CheckRange(mark));
  NIGHTJAR_RETURN_IF_ERROR(CheckOfSpectra(host_.View()));
  const std::lock_guard lock(marking_);
  NIGHTJAR_ASSIGN_OR_RETURN(const int number, NumberForMark(spectra::RangesIn(host_.notes()), mark.name));
  NIGHTJAR_RETURN_IF_ERROR(RemoveMark(host_, mark.name));
  return host_.SetNote(spectra::KeyOfRange(mark.name), spectra::NoteOfRange(mark, number));
}

absl::Status SpectrumInspector::RemoveRange(const std::string& name) {
  const std::string key = spectra::KeyOfRange(name);
  return host_.notes().contains(key) ? host_.SetNote(key, std::nullopt) : absl::OkStatus();
}

absl::StatusOr<std::vector<RangeReport>> SpectrumInspector::MeasureRanges(
    const std::map<int, spectra::RangeMark>& marks, Lineup lineup) {
  const auto view = Spectra();
  if (!view.ok() && !absl::IsFailedPrecondition(view.status())) return view.status();
  const std::vector<photometry::FrameYield> yields = AllYields(host_);
  std::vector<RangeReport> reports;
  TrackRecords tracks;
  for (auto [number, mark] : marks) {
    reports.push_back({mark, spectra::ForecastRange(view.ok() ? view->get() : nullptr, mark, yields)});
    const spectra::RangeOutlook& outlook = reports.back().outlook;
    if (!outlook.slit_position) continue;
    if (!mark.slit_position) {
      NIGHTJAR_RETURN_IF_ERROR(Pin(number, *outlook.slit_position));
      mark.slit_position = outlook.slit_position;
    }
    if (!outlook.growth.empty())
      tracks[TrackNameOf(mark)] = {{*outlook.slit_position, 0}, lineup, outlook.growth};
  }
  if (view.ok() && !std::ranges::equal(tracks, *host_.tracks(), GrowAlike))
    host_.SetTracks(std::move(tracks));
  return reports;
}

absl::StatusOr<std::vector<RangeReport>> SpectrumInspector::Ranges() {
  const std::map<int, spectra::RangeMark> marks = spectra::RangesIn(host_.notes());
  std::vector<RangeReport> reports;
  if (marks.empty()) return reports;
  const ObservationView view = host_.View();
  Yields yields;
  yields.Update(host_, view);
  if (IsMeasurable(view) || !IsOfSpectra(view)) {
    NIGHTJAR_ASSIGN_OR_RETURN(reports, MeasureRanges(marks, yields.lineup()));
  } else {
    for (const auto& [number, mark] : marks) reports.push_back(Recall(mark, *host_.tracks(), view, yields));
  }
  for (RangeReport& report : reports) {
    report.outlook.forecast = Qualified(std::move(report.outlook.forecast), view, report.rebuilding);
    if (report.rebuilding) host_.NoteWatched();
  }
  return reports;
}

absl::Status SpectrumInspector::Pin(int number, double slit_position) {
  const std::lock_guard lock(marking_);
  std::map<int, spectra::RangeMark> marks = spectra::RangesIn(host_.notes());
  const auto found = marks.find(number);
  if (found == marks.end() || found->second.slit_position) return absl::OkStatus();
  found->second.slit_position = slit_position;
  return host_.SetNote(spectra::KeyOfRange(found->second.name), spectra::NoteOfRange(found->second, number));
}

std::vector<spectra::PlacedObject> SpectrumInspector::Placed() const {
  return spectra::PlacedObjects(Recipe(), host_.notes());
}

absl::Status SpectrumInspector::PlaceObject(double slit_position) {
  constexpr std::size_t kMostPlaced = 100;
  NIGHTJAR_ASSIGN_OR_RETURN(const auto view, Spectra());
  const auto holds = [&](const spectra::ViewedSlit& slit) {
    return slit_position >= slit.low && slit_position <= slit.high;
  };
  if (std::ranges::none_of(view->slits, holds))
    return BadInput("no slit reaches the position {:g}", slit_position);
  const std::lock_guard lock(marking_);
  if (Placed().size() >= kMostPlaced)
    return absl::ResourceExhaustedError(
        fmt::format("an observation may have {} placed objects", kMostPlaced));
  return SetAperture(host_, fmt::format("at {:.0f}", slit_position), fmt::format("{}", slit_position));
}

absl::Status SpectrumInspector::RemoveObject(double slit_position) {
  for (const spectra::PlacedObject& object : Placed()) {
    if (std::abs(object.position - slit_position) <= spectra::kSameObjectPixels)
      NIGHTJAR_RETURN_IF_ERROR(SetAperture(host_, object.name, std::nullopt));
  }
  return absl::OkStatus();
}

}  // namespace nightjar::insight
