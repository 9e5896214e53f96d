#include "pipeline/calibration/library.h"

#include "pipeline/backend/errors.h"
#include "pipeline/base/status.h"
#include "pipeline/calibration/lit_level.h"
#include "pipeline/calibration/master_labels.h"
#include "pipeline/calibration/master_store.h"
#include "pipeline/calibration/remaining.h"
#include "pipeline/calibration/slit_matching.h"
#include "pipeline/detector/channels.h"
#include "pipeline/frame/names.h"
#include "pipeline/instrument/bayer.h"
#include "pipeline/sources/star_list.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar {
namespace {

// The raw level of a frame without light, as far as it is known yet.
double UnlitLevel(const MasterStore& store, const FrameInfo& info, const Recipe& recipe) {
  const CalibrationChoice choice = Remaining(ChooseCalibration(store.groups(), info, recipe), info);
  const CalibrationGroup* unlit = choice.lamp_off ? choice.lamp_off : choice.bias ? choice.bias : choice.dark;
  return unlit && !info.applied.bias ? unlit->raw_level : 0;
}

// The level that the brighter pixels reach in the brighter parts. A flat is spoiled once its middle
// saturates, while a dark may have a glowing corner and a sky frame a bright star.
double PeakLevel(const Image<CellLevel>& cells, FrameType type) {
  std::vector<double> peaks;
  for (const CellLevel& cell : cells.pixels()) peaks.push_back(cell.mean + 2 * cell.spread);
  return Quantile(std::move(peaks), type == FrameType::kFlat ? 0.95 : 0.5);
}

struct Exposed {
  Level level;
  double peak = NAN;  // raw ADU
};

// The level is the green's, and the peak that of the brightest colour.
Exposed MeasureColours(Backend& backend, const FrameInfo& info, const Plane<float>& pixels) {
  Exposed exposed;
  for (const ColourChannel& channel : ChannelsOf(info)) {
    const Image<CellLevel> cells = StartMeasuringLevel(backend, TakeOut(backend, pixels, channel)).Get();
    if (channel.colour == kGreen) exposed.level = LevelOf(cells);
    exposed.peak = std::fmax(exposed.peak, PeakLevel(cells, info.type));
  }
  return exposed;
}

Exposed Measure(Backend& backend, const RawFrame& raw, const UploadedFrame& frame, const Recipe& recipe) {
  if (const FrameInfo info = WithRecipePattern(raw.info, recipe); IsColour(info))
    return MeasureColours(backend, info, frame.Raw());
  Image<CellLevel> cells = StartMeasuringLevel(backend, frame.Raw()).Get();
  const Level level = LevelOf(cells);
  if (raw.images[0].planes > 1) cells = StartMeasuringLevel(backend, frame.LastRead()).Get();
  if (!IsSlitCalibration(raw.info)) return {level, PeakLevel(cells, raw.info.type)};
  const double lit = LitLevel(backend, frame.Raw());
  // A few lines of an arc, or the core of a star, may saturate without harm to the rest.
  return {{raw.info.type == FrameType::kFlat ? lit : level.mean, level.spread, level.noise},
          raw.info.type == FrameType::kFlat ? lit : level.mean};
}

// A light frame whose exposure was written as 0 is taken for a bias, and would leave a hole at each star.
bool HasStars(Backend& backend, const UploadedFrame& frame, Level level) {
  if (!(level.noise > 0)) return false;
  const Plane<float> pixels = frame.Raw();
  backend.Run(AddScaled{pixels, 1, pixels, 0, static_cast<float>(-level.mean), pixels});
  const double threshold = 30 * level.noise;
  const Image<MeasuredStar> found =
      StartFindingStars(backend, pixels, backend.Zeros<Flags>(pixels.size), threshold).Get();
  const StarList stars = MakeStarList(found, nullptr, level.noise, 0, threshold);
  return stars.stars.size() >= 5 && stars.fwhm > 1.8 && stars.ellipticity < 0.4;
}

// Empty for a usable frame.
std::string Fault(const MasterStore& store, const FrameInfo& info, const UploadedFrame& frame,
                  Exposed exposed, const Recipe& recipe) {
  const Level level = exposed.level;
  if (std::isnan(level.mean)) return "it is empty: no pixel is defined";
  if (info.type == FrameType::kSky && info.is_spectrum())
    return "the sky of a spectrum comes from its own slit, or from a nod along it; if it is twilight, name "
           "it with --flat";
  if (info.type == FrameType::kBadPixels)
    return level.mean != 0 && std::abs(level.mean) > level.spread
               ? "it marks most pixels as bad: 0 must mean good"
               : "";
  if (info.is_master && info.type == FrameType::kFlat && level.mean <= 0)
    return fmt::format("it is empty: a master flat with a level of {:.3g}", level.mean);
  if (info.is_master || info.type == FrameType::kLinearity) return "";
  if (exposed.peak >= frame.saturation()) {
    return fmt::format("it is saturated: it reaches the detector's limit of {:.0f} ADU", frame.saturation());
  }
  if (level.mean == 0 && level.spread == 0) return "it is empty: every pixel is 0";
  if (info.type == FrameType::kBias && HasStars(store.backend(), frame, level))
    return "it was taken for a bias, but it has stars";
  if (info.type != FrameType::kFlat || info.flat_kind == FlatKind::kLampOff) return "";
  const double light =
      level.mean - (frame.pedestal() != 0 ? frame.pedestal() : UnlitLevel(store, info, recipe));
  return light > 5 * level.noise ? "" : fmt::format("it is empty: a flat with {:.0f} ADU of light", light);
}

}  // namespace

CalibrationLibrary::CalibrationLibrary(Device& device)
    : masters_(std::make_unique<MasterStore>(device.backend())) {}

CalibrationLibrary::~CalibrationLibrary() = default;

absl::StatusOr<FrameResult> CalibrationLibrary::Add(StoredFrame frame, std::shared_ptr<const RawFrame> raw,
                                                    const Recipe& recipe, bool preferred) {
  return CatchingDeviceErrors([&]() -> absl::StatusOr<FrameResult> {
    FrameResult result{.id = frame.id, .status = FrameStatus::kFailed, .warnings = raw->warnings};
    if (frame.info.type == FrameType::kScience || frame.info.type == FrameType::kUnknown) {
      result.reason = "it is no calibration frame";
      return result;
    }
    if (!frame.load) frame.load = [raw] { return raw; };
    if (frame.info.type == FrameType::kTemplate) {
      masters_->Add(std::move(frame), recipe, preferred);
      result.status = FrameStatus::kCalibration;
      return result;
    }
    Backend& backend = masters_->backend();
    backend.StartTiming();
    const absl::StatusOr<UploadedFrame> uploaded = UploadedFrame::Make(backend, *raw, recipe);
    const Exposed exposed = uploaded.ok() ? Measure(backend, *raw, *uploaded, recipe) : Exposed{};
    result.seconds = backend.StopTiming();
    result.reason = uploaded.ok() ? Fault(*masters_, frame.info, *uploaded, exposed, recipe)
                                  : MessageOf(uploaded.status());
    if (uploaded.ok())
      result.status = result.reason.empty() ? FrameStatus::kCalibration : FrameStatus::kRejected;
    if (!result.reason.empty()) return result;
    result.warnings.insert(result.warnings.end(), uploaded->warnings().begin(), uploaded->warnings().end());
    masters_->Add(std::move(frame), recipe, preferred).raw_level = exposed.level.mean;
    return result;
  });
}

bool CalibrationLibrary::NeedsPreparing() const {
  return !masters_->outdated().empty();
}

absl::Status CalibrationLibrary::Prepare() {
  return CatchingDeviceErrors([&] {
    if (NeedsPreparing()) {
      const CalibrationGroup* group = masters_->outdated().front();
      masters_->MasterOf(group, group->recipe);
    }
    return absl::OkStatus();
  });
}

std::vector<MasterLabel> CalibrationLibrary::MasterLabels() const {
  std::vector<MasterLabel> labels;
  for (LabelledGroup& one : LabelMasters(masters_->groups())) labels.push_back(std::move(one.label));
  return labels;
}

std::vector<std::string> CalibrationLibrary::MasterNames() const {
  std::vector<std::string> names;
  for (MasterLabel& label : MasterLabels()) names.push_back(std::move(label.name));
  return names;
}

absl::StatusOr<MasterLabel> CalibrationLibrary::FindMaster(const std::string& name) const {
  NIGHTJAR_ASSIGN_OR_RETURN(const LabelledGroup found, FindLabelled(masters_->groups(), name));
  return found.label;
}

absl::StatusOr<Product> CalibrationLibrary::DownloadMaster(const std::string& name) {
  NIGHTJAR_ASSIGN_OR_RETURN(const LabelledGroup found, FindLabelled(masters_->groups(), name));
  const CalibrationGroup& group = *found.group;
  return CatchingDeviceErrors([&]() -> absl::StatusOr<Product> {
    const std::shared_ptr<const Master> master = masters_->MasterOf(&group, group.recipe);
    if (!master->image) return absl::FailedPreconditionError(master->warnings.back());
    const FrameInfo& info = master->info;
    Product product{masters_->backend().Download(master->image).Get()};
    if (info.rgb) product.colours.science = std::exchange(product.science, {});
    product.keywords = {
        {"IMAGETYP", "master " + group.Kind(), ""},
        {"NCOMBINE", static_cast<std::int64_t>(master->frames.size()), "frames combined"},
        {"BUNIT", std::string(info.type == FrameType::kBias || info.type == FrameType::kDark ? "adu" : ""),
         ""}};
    if (info.applied.bias && info.type == FrameType::kDark)
      product.keywords.push_back({"CALSTAT", std::string("B"), "the bias is subtracted"});
    if (info.exposure) product.keywords.push_back({"EXPTIME", *info.exposure, "[s] of one frame"});
    if (info.start)
      product.keywords.push_back({"DATE-OBS", IsoTime(*info.start), "[UTC] of the first frame"});
    if (info.coadds > 1) product.keywords.push_back({"COADDS", std::int64_t{info.coadds}, "in one frame"});
    if (info.temperature) product.keywords.push_back({"CCD-TEMP", *info.temperature, "[C]"});
    if (!info.filter.empty()) product.keywords.push_back({"FILTER", info.filter, ""});
    for (const std::string& used : master->frames) product.history.push_back("frame: " + used);
    for (const std::string& warning : master->warnings) product.history.push_back("warning: " + warning);
    return product;
  });
}

std::vector<std::string> MissingCalibration(const FrameInfo& science,
                                            const std::vector<FrameInfo>& calibrations,
                                            const Recipe& recipe) {
  CalibrationGroups groups;
  for (const FrameInfo& info : calibrations) AddToGroups(groups, {info.name, info}, recipe, false);
  std::vector<std::string> lacks = Remaining(ChooseCalibration(groups, science, recipe), science).warnings;
  const SlitCalibration slit = ChooseSlitCalibration(groups, science, recipe);
  lacks.insert(lacks.end(), slit.warnings.begin(), slit.warnings.end());
  if (science.is_spectrum() && slit.arcs.empty() && !science.infrared)
    lacks.emplace_back("no arc, so the sky's lines must give the wavelengths");
  return lacks;
}

}  // namespace nightjar
