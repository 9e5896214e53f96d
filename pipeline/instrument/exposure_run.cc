#include "pipeline/instrument/exposure_run.h"

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/instrument/detectors.h"
#include "pipeline/instrument/extensions.h"
#include "pipeline/instrument/frame_type.h"
#include "pipeline/instrument/part_cards.h"
#include "pipeline/instrument/profile_rules.h"
#include "pipeline/instrument/settings.h"
#include "pipeline/instrument/timing.h"
#include "pipeline/products/header_builder.h"

namespace nightjar {
namespace {

using Runs = std::vector<ExposureRun>;

class RunFinder {
 public:
  // `file` is null for a video or a bare array.
  RunFinder(const FitsFile* file, std::string_view name, const ReadOptions& options)
      : file_(file), name_(name), options_(options) {}

  absl::StatusOr<Runs> InVideo(const SerVideo& video) const {
    const Fields fields(video.header, ProfileFor(video.header, options_));
    NIGHTJAR_ASSIGN_OR_RETURN(ExposureRun run, Begin(fields, video.layout.format, LoneDetectorName(fields)));
    run.tracks = {{video.layout, {fields}, video.pixels}};
    run.count = run.total = video.frames;
    run.planes = PlaneMeaning::kColours;
    run.times = video.times.empty() ? TimesOfPlanes(fields, run.info, nullptr, run.count)
                                    : PlaneTimes{run.info.start, video.times};
    run.notes = video.warnings;
    return Runs{std::move(run)};
  }

  absl::StatusOr<Runs> InArray(const RawImage& image, const Header& header) const {
    const Fields fields(header, ProfileFor(header, options_));
    const Cube cube{LoneDetectorName(fields), {fields}, image, [&](std::size_t) { return image; }};
    NIGHTJAR_ASSIGN_OR_RETURN(std::optional<ExposureRun> run, InCube(cube, true));
    return run ? Runs{*std::move(run)} : Runs();
  }

  absl::StatusOr<Runs> InFits() const {
    Warnings warnings = file_->warnings;
    NIGHTJAR_ASSIGN_OR_RETURN(
        const std::vector<DetectorHdus> detectors,
        FindDetectors(
            *file_, [&](const Header& header) -> const Profile& { return ProfileFor(header, options_); },
            warnings));
    NIGHTJAR_ASSIGN_OR_RETURN(const RawImage format, ImageFormat(*detectors[0].hdus[0]));
    NIGHTJAR_ASSIGN_OR_RETURN(const ExposureRun first, Begin(detectors[0].headers[0], format, ""));
    if (IsTable(first.info)) return Runs();
    NIGHTJAR_ASSIGN_OR_RETURN(const ExtensionVerdict extensions, JudgeExtensions(detectors, first.choice));
    if (!extensions.doubt.empty()) warnings.push_back(extensions.doubt);
    NIGHTJAR_ASSIGN_OR_RETURN(Runs runs, extensions.meaning == PlaneMeaning::kDetectors
                                             ? InDetectors(detectors)
                                             : InExtensions(extensions));
    for (ExposureRun& run : runs) run.notes.insert(run.notes.end(), warnings.begin(), warnings.end());
    return runs;
  }

 private:
  // One detector's cube, which is an array for each amplifier.
  struct Cube {
    std::string detector;
    std::vector<Fields> headers;
    RawImage format;
    std::function<absl::StatusOr<RawImage>(std::size_t amplifier)> load;
    int depth = 1;  // planes of each exposure, where a fourth axis counts those
  };

  static bool IsTable(const FrameInfo& info) {
    return info.type == FrameType::kBadPixels || info.type == FrameType::kLinearity;
  }

  static absl::StatusOr<Cube> CubeOf(const DetectorHdus& detector) {
    const Hdu& first = *detector.hdus[0];
    NIGHTJAR_ASSIGN_OR_RETURN(const RawImage format, ImageFormat(first));
    const auto third =
        static_cast<int>(first.header.Integer(first.compressed ? "ZNAXIS3" : "NAXIS3").value_or(1));
    return Cube{detector.name, detector.headers, format,
                [hdus = detector.hdus](std::size_t amplifier) { return ReadImage(*hdus[amplifier]); },
                third > 1 && third < format.planes && format.planes % third == 0 ? third : 1};
  }

  absl::StatusOr<ExposureRun> Begin(const Fields& fields, const RawImage& format,
                                    std::string detector) const {
    ExposureRun run{.detector = std::move(detector), .info = {.name = ToUtf8(name_)}};
    Warnings said_of_each_part;
    run.info.profile_recipe = fields.profile().recipe;
    ReadSettings(fields, run.info);
    ReadTiming(fields, run.info, said_of_each_part);
    DecideType(fields, format.type, options_.type, run.info, said_of_each_part);
    NIGHTJAR_ASSIGN_OR_RETURN(run.choice, ChooseForPlanes(options_.recipe, run.info));
    return run;
  }

  // Whether ReadPlanes makes the same block of the cube as it is, now and once it is stored.
  bool IsOneBlock(const ExposureRun& run, const Cube& cube) const {
    const FrameInfo& info = run.info;
    const bool science = (info.type == FrameType::kScience && (!file_ || !info.type_inferred)) ||
                         (info.type == FrameType::kUnknown && !file_ &&
                          !cube.headers[0].First(HeaderField::kType) && info.target.empty());
    return science && cube.headers.size() == 1 && run.count == cube.format.planes && !run.times.exposure &&
           run.times.start == info.start && IsFastSeries(run.count, info.exposure, run.choice) &&
           !WasTakenAsReads(info, run.count, run.choice) &&
           run.count <= ExposuresInBlock(run.tracks[0].layout.bytes());
  }

  static absl::Status AddTracks(const Cube& cube, int depth, ExposureRun& run) {
    for (std::size_t k = 0; k < cube.headers.size(); ++k) {
      NIGHTJAR_ASSIGN_OR_RETURN(RawImage image, cube.load(k));
      if (image.planes != cube.format.planes)
        return BadInput("the amplifiers have different numbers of planes");
      const SharedBytes pixels = std::exchange(image.pixels, {});
      image.planes = depth;
      ExposureTrack& track = run.tracks.emplace_back();
      track.layout.format = image, track.headers.push_back(cube.headers[k]), track.cube = pixels;
    }
    run.count = run.total = cube.format.planes / depth;
    return absl::OkStatus();
  }

  // nullopt if it can be read as it is, and `may_stay`.
  absl::StatusOr<std::optional<ExposureRun>> InCube(const Cube& cube, bool may_stay) const {
    const Fields& fields = cube.headers[0];
    const int planes = cube.format.planes;
    NIGHTJAR_ASSIGN_OR_RETURN(ExposureRun run, Begin(fields, cube.format, cube.detector));
    if (IsTable(run.info)) return std::nullopt;
    PlaneVerdict verdict{planes > 1 ? PlaneMeaning::kExposures : PlaneMeaning::kReads};
    if (planes > 1 && cube.depth == 1) {
      NIGHTJAR_ASSIGN_OR_RETURN(
          verdict, JudgePlanes(fields, run.info, planes, run.choice, [&] { return cube.load(0); }));
    }
    const bool several = verdict.meaning == PlaneMeaning::kExposures;
    const bool parted = verdict.meaning == PlaneMeaning::kDetectors ||
                        (verdict.meaning == PlaneMeaning::kColours && run.choice.forces_series);
    if (may_stay && !several && !parted) return std::nullopt;
    NIGHTJAR_RETURN_IF_ERROR(AddTracks(cube, several ? cube.depth : planes, run));
    run.planes = several ? JudgePlanesOfExposure(fields, run.info, cube.depth, run.choice) : verdict.meaning;
    run.judged = several && cube.depth == 1 && run.choice.meaning == PlaneMeaning::kAuto;
    run.times = TimesOfPlanes(fields, run.info, file_, run.count);
    if (run.times.exposure && run.info.coadds > 1) run.count = run.info.coadds;  // without their mean
    if (!verdict.doubt.empty()) run.notes.push_back(std::move(verdict.doubt));
    // A caller that takes files of any length cuts them all, and so can follow one that grows.
    if (may_stay && several && !options_.any_length && IsOneBlock(run, cube)) return std::nullopt;
    return run;
  }

  // If one detector's cube must be cut, all are.
  absl::StatusOr<Runs> InDetectors(const std::vector<DetectorHdus>& detectors) const {
    Runs runs;
    for (const DetectorHdus& detector : detectors) {
      NIGHTJAR_ASSIGN_OR_RETURN(const Cube cube, CubeOf(detector));
      NIGHTJAR_ASSIGN_OR_RETURN(std::optional<ExposureRun> run, InCube(cube, runs.empty()));
      if (!run) return Runs();
      runs.push_back(*std::move(run));
    }
    return runs;
  }

  // What must agree for extensions to share a block or a mean.
  static auto Likeness(const Fields& fields, const RawImage& format, const FrameInfo& timing) {
    return std::tuple(format.type, format.big_endian, format.bscale, format.bzero, format.blank,
                      timing.exposure, fields.Text(HeaderField::kType), fields.Text(HeaderField::kTarget),
                      fields.Text(HeaderField::kFilter), fields.Text(HeaderField::kGainSetting));
  }

  // A run for each stretch of like images, or one for all if they are `joined`.
  absl::StatusOr<Runs> InImages(const DetectorHdus& images, bool joined) const {
    Runs runs;
    decltype(Likeness(images.headers[0], {}, {})) last;
    for (std::size_t k = 0; k < images.hdus.size(); ++k) {
      const Fields& fields = images.headers[k];
      NIGHTJAR_ASSIGN_OR_RETURN(const RawImage format, ImageFormat(*images.hdus[k]));
      const FrameInfo timing = TimingOfExtension(*images.hdus[k], fields);
      if (auto likeness = Likeness(fields, format, joined ? FrameInfo() : timing);
          runs.empty() || likeness != last) {
        if (joined && !runs.empty())
          return BadInput("its images are stored or described differently, so they are not of one exposure");
        NIGHTJAR_ASSIGN_OR_RETURN(runs.emplace_back(), Begin(fields, format, images.name));
        runs.back().tracks = {{{format}}};
        runs.back().times.start = timing.start;
        runs.back().before = static_cast<int>(k);
        last = std::move(likeness);
      }
      ExposureRun& run = runs.back();
      run.tracks[0].headers.push_back(fields), run.tracks[0].hdus.push_back(*images.hdus[k]);
      if (run.times.start && timing.start)
        run.times.offsets.push_back(absl::ToDoubleSeconds(*timing.start - *run.times.start));
      ++run.count;
    }
    for (ExposureRun& run : runs) {
      const Fields& fields = run.tracks[0].headers[0];
      run.noun = "image", run.total = static_cast<int>(images.hdus.size()), run.joined = joined;
      run.planes = JudgePlanesOfExposure(fields, run.info, run.tracks[0].layout.format.planes, run.choice);
      run.own_times = joined || (std::ssize(run.times.offsets) == run.count &&
                                 (run.count == 1 || run.times.offsets.back() != 0));
      if (!run.own_times) run.times = TimesOfPlanes(fields, run.info, file_, run.count);
    }
    return runs;
  }

  // Extensions that are series themselves, whose planes are numbered through. None if they are not.
  absl::StatusOr<Runs> InCubes(const DetectorHdus& images) const {
    Runs runs;
    for (std::size_t k = 0; k < images.hdus.size(); ++k) {
      NIGHTJAR_ASSIGN_OR_RETURN(const Cube cube,
                                CubeOf({images.name, {images.hdus[k]}, {images.headers[k]}}));
      NIGHTJAR_ASSIGN_OR_RETURN(std::optional<ExposureRun> run, InCube(cube, false));
      if (!run || (runs.empty() && (run->count == 1 || run->count == 3))) return Runs();
      run->before = runs.empty() ? 0 : runs.back().before + runs.back().count;
      runs.push_back(*std::move(run));
    }
    for (ExposureRun& run : runs) run.total = runs.back().before + runs.back().count;
    return runs;
  }

  absl::StatusOr<Runs> InExtensions(const ExtensionVerdict& verdict) const {
    const bool joined = verdict.meaning != PlaneMeaning::kExposures;
    Runs runs;
    for (const DetectorHdus& images : verdict.sequences) {
      NIGHTJAR_ASSIGN_OR_RETURN(Runs more, images.hdus[0]->planes > 1 ? InCubes(images) : Runs());
      if (more.empty()) {
        NIGHTJAR_ASSIGN_OR_RETURN(more, InImages(images, joined));
      }
      if (joined) more[0].planes = verdict.meaning;
      std::ranges::move(more, std::back_inserter(runs));
    }
    return runs;
  }

  const FitsFile* file_;
  std::string_view name_;
  const ReadOptions& options_;
};

bool MayHoldSeveral(const FitsFile& file) {
  const Header& primary = file.hdus[0].header;
  if (primary.Has(part_card::kPlanes) || primary.Has(kProductKeyword)) return false;
  std::int64_t planes = 0;
  for (const Hdu& hdu : file.hdus) planes += hdu.planes;
  return planes > 1;
}

}  // namespace

absl::StatusOr<std::vector<SharedBytes>> ExposureTrack::Pieces(int first, int count) const {
  if (hdus.empty()) return std::vector{cube.Slice(first * layout.bytes(), count * layout.bytes())};
  std::vector<SharedBytes> pieces;
  for (int k = first; k < first + count; ++k) {
    NIGHTJAR_ASSIGN_OR_RETURN(const RawImage image, ReadImage(hdus[k]));
    pieces.push_back(image.pixels);
  }
  return pieces;
}

absl::StatusOr<Runs> FindRuns(const ImageFile& file, std::string_view name, const ReadOptions& options) {
  if (options.type == FrameType::kTemplate) return Runs();
  if (file.video) return RunFinder(nullptr, name, options).InVideo(*file.video);
  if (options.stored_type || !MayHoldSeveral(file.fits)) return Runs();
  return RunFinder(&file.fits, name, options).InFits();
}

absl::StatusOr<Runs> FindRuns(const RawImage& image, const Header& header, std::string_view name,
                              const ReadOptions& options) {
  if (options.type == FrameType::kTemplate) return Runs();
  if (options.stored_type || image.planes == 1 || header.Has(part_card::kPlanes)) return Runs();
  return RunFinder(nullptr, name, options).InArray(image, header);
}

int ExposuresInBlock(std::size_t bytes) {
  constexpr std::size_t kBlockOfPixels = 16 << 20, kMostInBlock = 4096;
  return static_cast<int>(std::clamp<std::size_t>(kBlockOfPixels / bytes, 1, kMostInBlock));
}

}  // namespace nightjar
