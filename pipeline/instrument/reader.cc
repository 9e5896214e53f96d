#include "pipeline/instrument/reader.h"

#include <algorithm>
#include <limits>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/card.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/names.h"
#include "pipeline/instrument/amplifiers.h"
#include "pipeline/instrument/astrometry.h"
#include "pipeline/instrument/bayer.h"
#include "pipeline/instrument/detectors.h"
#include "pipeline/instrument/float_masters.h"
#include "pipeline/instrument/frame_type.h"
#include "pipeline/instrument/lamp_frames.h"
#include "pipeline/instrument/part_cards.h"
#include "pipeline/instrument/pixel_evidence.h"
#include "pipeline/instrument/planes.h"
#include "pipeline/instrument/processing.h"
#include "pipeline/instrument/profile_rules.h"
#include "pipeline/instrument/recording.h"
#include "pipeline/instrument/settings.h"
#include "pipeline/instrument/spectrograph.h"
#include "pipeline/instrument/spectrum.h"
#include "pipeline/instrument/template_file.h"
#include "pipeline/instrument/timing.h"
#include "pipeline/instrument/values.h"
#include "pipeline/instrument/wcs_tables.h"
#include "pipeline/products/header_builder.h"

namespace nightjar {
namespace {

struct FrameSource {
  std::span<const Fields> headers;
  const FitsFile* file = nullptr;          // null for a bare array,
  const DetectorHdus* detector = nullptr;  // which has its pixels already
  bool wants_warnings = true;              // enough to decode tiles for them
};

absl::Status LoadPixels(const DetectorHdus& detector, RawFrame& frame) {
  for (std::size_t i = 0; i < frame.images.size(); ++i) {
    if (!frame.images[i].pixels.bytes.empty()) continue;
    NIGHTJAR_ASSIGN_OR_RETURN(const RawImage image, ReadImage(*detector.hdus[i]));
    frame.images[i].pixels = image.pixels;
  }
  return absl::OkStatus();
}

// Fills in a frame that has its name, its detector and the format of its images. After an error, what had
// been learnt is still there.
absl::Status ReadHeaders(const FrameSource& source, const ReadOptions& options,
                         const std::optional<TypeVerdict>& overruling, TypeEvidence& evidence,
                         RawFrame& frame) {
  const std::span<const Fields> headers = source.headers;
  const Fields& fields = headers[0];
  FrameInfo& info = frame.info;
  info.profile = fields.profile().name;
  info.profile_recipe = fields.profile().recipe;
  ReadSettings(fields, info);
  ReadTiming(fields, info, frame.warnings);
  evidence = DecideType(fields, frame.images[0].type, options.type, overruling, info, frame.warnings);
  if (info.filter.empty() && (info.type == FrameType::kScience || info.type == FrameType::kFlat))
    NoteUnreadFilter(fields, frame.warnings);
  if (!Matches(fields.profile().match, fields.header()) && !info.is_master) {
    frame.warnings.push_back(fmt::format(
        "the header does not meet the match rule of profile {}, which is used all the same", info.profile));
  }
  // A built-in profile names keywords that only some cameras write, but a user's may hold a slip.
  if (fields.profile().built_in_text.empty() && !info.is_master &&
      (info.type == FrameType::kScience || info.type == FrameType::kUnknown)) {
    for (const std::string& choice : fields.UnmetChoices()) {
      frame.warnings.push_back(
          fmt::format("profile {} has keywords.{}, which the header lacks", info.profile, choice));
    }
  }
  const auto load = [&]() -> absl::StatusOr<RawImage> {
    if (source.detector) NIGHTJAR_RETURN_IF_ERROR(LoadPixels(*source.detector, frame));
    return frame.images[0];
  };
  NIGHTJAR_RETURN_IF_ERROR(
      ReadPlanes({fields, source.file, load, options.recipe, options.stored_type.has_value()}, frame));
  ReadProcessing(fields, info, frame.warnings);
  // The engine takes sums of coadds. A map or a table of coefficients is not light.
  if (info.type != FrameType::kBadPixels && info.type != FrameType::kLinearity) {
    const int averaged = AveragedCoadds(fields);
    for (RawImage& image : frame.images) {
      image.bscale *= averaged;
      image.bzero *= averaged;
    }
  }
  NIGHTJAR_RETURN_IF_ERROR(LayOutAmplifiers(headers, frame));
  NIGHTJAR_RETURN_IF_ERROR(CheckImageSize(info.width, info.height, options.limits));
  ReadAstrometry(fields, source.file, frame);
  // Each amplifier's header may have drawn the same remark.
  Warnings distinct;
  for (std::string& warning : frame.warnings) {
    if (distinct.size() < 20 && std::find(distinct.begin(), distinct.end(), warning) == distinct.end())
      distinct.push_back(std::move(warning));
  }
  frame.warnings = std::move(distinct);
  return ReadBayerPattern(fields, frame);
}

absl::StatusOr<std::vector<DetectorHdus>> DetectorsOf(const FitsFile& file, const ReadOptions& options,
                                                      Warnings& warnings) {
  return FindDetectors(
      file, [&](const Header& header) -> const Profile& { return ProfileFor(header, options); }, warnings);
}

bool IsPassedOver(const FitsFile& file, const ReadOptions& options) {
  const bool as_master =
      options.type && options.type != FrameType::kScience && options.type != FrameType::kUnknown;
  return file.hdus[0].header.Logical(kProductKeyword) == true && !as_master;
}

// What the pixels of the whole file showed, if this is a part of one.
std::optional<TypeVerdict> TypeOfPart(const Header& header) {
  const std::optional<FrameType> type = FrameTypeNamed(header.Text(part_card::kType).value_or(""));
  if (!type || type == FrameType::kUnknown) return std::nullopt;
  const auto text = [&](const char* keyword) {
    return ToUtf8(header.Text(keyword).value_or("").substr(0, 400));
  };
  return TypeVerdict{*type, text(part_card::kTypeReason), text(part_card::kTypeDoubt)};
}

// Sets `spectrum_reason`, warns where the pixels belie the header, and gives a type if they show one.
absl::StatusOr<std::optional<TypeVerdict>> WeighPixels(const FrameSource& source,
                                                       const TypeEvidence& evidence, RawFrame& frame) {
  // Enough for every pixel of 2048 x 2048, since one star makes a frame a light.
  constexpr int kThoroughPatches = 1600;
  FrameInfo& info = frame.info;
  const SpectrumHint hint = ReadSpectrumHint(source.headers[0], info);
  // A program that hands over bare pixels can name their type.
  const bool in_doubt = source.file && PixelsMayDecide(info, evidence);
  std::optional<TypeVerdict> of_part = in_doubt ? TypeOfPart(source.headers[0].header()) : std::nullopt;
  const bool decides = in_doubt && !of_part;
  const bool thorough = hint.needs_pixels() || (decides && !PixelsMayDisagree(info));
  const bool checks =
      PixelsMayDisagree(info) && (source.wants_warnings || !source.detector->hdus[0]->compressed);
  std::optional<SceneSample> sample;
  if ((thorough || decides || checks) && CanSample(frame)) {
    if (source.detector) NIGHTJAR_RETURN_IF_ERROR(LoadPixels(*source.detector, frame));
    // The channels of an infrared array are bands too.
    const bool streaks = hint.needs_pixels() || (thorough && !info.infrared);
    sample = SampleScene(frame, thorough ? SampleOptions{kThoroughPatches, streaks} : SampleOptions());
  }
  info.spectrum_reason = SpectrumReason(hint, info.type, sample);
  if (of_part && !info.is_spectrum()) return of_part;
  if (info.is_spectrum()) {
    info.spectrograph = std::make_shared<const SpectrographSetup>(ReadSpectrograph(source.headers[0], info));
    return LampFrameType(source.headers[0], frame, evidence);
  }
  if (!sample) return std::nullopt;
  if (auto verdict = decides ? TypeByPixels(frame, evidence, *sample) : std::nullopt) return verdict;
  if (auto warning = checks ? Disagreement(frame, evidence, *sample) : std::nullopt)
    frame.warnings.push_back(*std::move(warning));
  return std::nullopt;
}

// As ReadHeaders, and then by the pixels where the headers leave a doubt.
absl::Status Interpret(const FrameSource& source, const ReadOptions& options, RawFrame& frame) {
  const RawFrame unread{.info = frame.info, .images = frame.images, .warnings = frame.warnings};
  TypeEvidence evidence;
  NIGHTJAR_RETURN_IF_ERROR(ReadHeaders(source, options, std::nullopt, evidence, frame));
  NIGHTJAR_ASSIGN_OR_RETURN(std::optional<TypeVerdict> verdict, WeighPixels(source, evidence, frame));
  const FrameType found = verdict ? verdict->type : frame.info.type;
  // A bare array of no type is left to the caller.
  if (options.stored_type && options.stored_type != found && (source.file || found != FrameType::kUnknown)) {
    verdict = {*options.stored_type,
               fmt::format("it was stored as that, though it now reads as {}", NameOf(found))};
  }
  if (!verdict) return absl::OkStatus();
  if (verdict->type == frame.info.type) {
    std::erase(frame.warnings, evidence.warning);
    if (frame.info.type_inferred || !verdict->doubt.empty()) frame.warnings.push_back(TypeWarning(*verdict));
    frame.info.type_reason = verdict->reason;
    return absl::OkStatus();
  }
  // Much of what the headers mean depends on the type.
  RawFrame again = unread;
  for (std::size_t i = 0; i < again.images.size(); ++i) again.images[i].pixels = frame.images[i].pixels;
  again.cards = std::move(frame.cards);
  again.info.spectrum_reason = frame.info.spectrum_reason;
  again.info.spectrograph = frame.info.spectrograph;
  frame = std::move(again);
  return ReadHeaders(source, options, verdict, evidence, frame);
}

// One detector's frame, without cards, and with pixels only where they are evidence.
absl::Status Describe(const FrameSource& source, std::string_view name, const ReadOptions& options,
                      RawFrame& frame) {
  const DetectorHdus& detector = *source.detector;
  frame.info.name = ToUtf8(name);
  frame.info.detector = detector.name;
  for (const Hdu* hdu : detector.hdus) {
    NIGHTJAR_ASSIGN_OR_RETURN(frame.images.emplace_back(), ImageFormat(*hdu));
  }
  NIGHTJAR_RETURN_IF_ERROR(Interpret(source, options, frame));
  if (HoldsFloatCalibration(frame)) {
    NIGHTJAR_RETURN_IF_ERROR(LoadPixels(detector, frame));
    JudgeFloatCalibration(detector.headers[0], frame);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<RawFrame>> ReadEachDetector(const FitsFile& file, std::string_view name,
                                                       const ReadOptions& options) {
  if (IsPassedOver(file, options)) return BadInput("this is one of Nightjar's own products, not a raw frame");
  if (options.type == FrameType::kTemplate) {
    NIGHTJAR_ASSIGN_OR_RETURN(RawFrame frame, ReadTemplate(file, name));
    return std::vector{std::move(frame)};
  }
  Warnings warnings = file.warnings;
  NIGHTJAR_ASSIGN_OR_RETURN(const auto detectors, DetectorsOf(file, options, warnings));
  std::vector<RawFrame> frames;
  for (const DetectorHdus& detector : detectors) {
    RawFrame& frame = frames.emplace_back(RawFrame{.warnings = warnings});
    NIGHTJAR_RETURN_IF_ERROR(Describe({detector.headers, &file, &detector}, name, options, frame));
    NIGHTJAR_RETURN_IF_ERROR(LoadPixels(detector, frame));
    ReadValues(detector.headers[0], frame);
    frame.cards = detector.headers[0].header().Cards();
  }
  return frames;
}

absl::StatusOr<std::vector<RawFrame>> Read(SharedBytes bytes, std::string_view name,
                                           const ReadOptions& options) {
  NIGHTJAR_ASSIGN_OR_RETURN(const ImageFile file, ParseImageFile(std::move(bytes), options.limits));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<Recording> recording, Recording::Find(file, name, options));
  if (!recording) return ReadEachDetector(file.fits, name, options);
  NIGHTJAR_RETURN_IF_ERROR(recording->CheckAllAtOnce());
  std::vector<RawFrame> frames;
  for (const Recording::Part& part : recording->parts()) {
    NIGHTJAR_ASSIGN_OR_RETURN(const FitsDraft draft, recording->Draft(part));
    NIGHTJAR_ASSIGN_OR_RETURN(SharedBytes cut, draft.Bytes());
    NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile fits, ParseFits(std::move(cut), options.limits));
    NIGHTJAR_ASSIGN_OR_RETURN(std::vector<RawFrame> one,
                              ReadEachDetector(fits, std::string(name) + part.suffix, options));
    frames.push_back(std::move(one[0]));
  }
  return frames;
}

absl::StatusOr<RawFrame> ReadArray(RawImage image, const std::vector<std::string>& cards,
                                   std::string_view name, const ReadOptions& options) {
  NIGHTJAR_RETURN_IF_ERROR(CheckBareArray(image, cards, options.limits));
  const Header header = Header::FromCards(cards);
  if (options.type == FrameType::kTemplate) return ReadTemplate(image, header, name);
  const Fields fields(header, ProfileFor(header, options));
  RawFrame frame{.info = {.name = ToUtf8(name), .detector = LoneDetectorName(fields)},
                 .images = {std::move(image)},
                 .cards = header.Cards()};
  NIGHTJAR_RETURN_IF_ERROR(Interpret({.headers = {&fields, 1}}, options, frame));
  if (HoldsFloatCalibration(frame)) JudgeFloatCalibration(fields, frame);
  // A program that hands over bare pixels, and says nothing of them, wants them reduced.
  if (frame.info.type == FrameType::kUnknown && !fields.First(HeaderField::kType) &&
      frame.info.target.empty()) {
    frame.info.type = FrameType::kScience;
    frame.info.type_reason = "the array came without a type";
  }
  ReadValues(fields, frame);
  return frame;
}

absl::Status SurveyDetectors(const FitsFile& file, std::string_view name, const ReadOptions& options,
                             bool wants_warnings, FileSummary& summary) {
  summary.is_product = IsPassedOver(file, options);
  summary.warnings = file.warnings;
  NIGHTJAR_ASSIGN_OR_RETURN(const auto detectors, DetectorsOf(file, options, summary.warnings));
  absl::Status status;
  for (const DetectorHdus& detector : detectors) {
    RawFrame frame;
    status.Update(Describe({detector.headers, &file, &detector, wants_warnings}, name, options, frame));
    summary.frames.push_back(std::move(frame.info));
    for (std::string& warning : frame.warnings) {
      if (std::find(summary.warnings.begin(), summary.warnings.end(), warning) == summary.warnings.end())
        summary.warnings.push_back(std::move(warning));
    }
  }
  return status;
}

absl::StatusOr<FileSummary> Summarise(SharedBytes bytes, std::string_view name, const ReadOptions& options) {
  NIGHTJAR_ASSIGN_OR_RETURN(const ImageFile file,
                            ParseImageFile(std::move(bytes), options.limits, options.any_length));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::optional<Recording> recording, Recording::Find(file, name, options));
  if (recording) return recording->Summary();
  if (IsPassedOver(file.fits, options)) return FileSummary{.is_product = true};
  if (options.type == FrameType::kTemplate) {
    NIGHTJAR_ASSIGN_OR_RETURN(RawFrame frame, ReadTemplate(file.fits, name, /*with_pixels=*/false));
    return FileSummary{.frames = {std::move(frame.info)}, .warnings = std::move(frame.warnings)};
  }
  FileSummary summary;
  NIGHTJAR_RETURN_IF_ERROR(SurveyDetectors(file.fits, name, options, false, summary));
  return summary;
}

// The primary header with the detector's name, and without its image unless that is wanted.
std::string CutPrimaryHeader(const Hdu& primary, bool with_image, const std::string& detector) {
  std::string cards;
  if (!with_image) {
    for (const Keyword& keyword : {Keyword{"SIMPLE", true}, Keyword{"BITPIX", std::int64_t{8}},
                                   Keyword{"NAXIS", std::int64_t{0}}, Keyword{"EXTEND", true}}) {
      cards += FormatEntry(EntryOf(keyword));
    }
  }
  for (std::size_t i = 0; i < primary.header.size(); ++i) {
    const std::string keyword = UpperCase(SplitCard(primary.header.card(i)).keyword);
    if (with_image ? !IsOneOf(keyword, "NEXTEND CHECKSUM") : !DescribesStorage(keyword))
      cards += primary.header.card(i);
  }
  cards += FormatEntry(EntryOf({kDetectorKeyword, detector, "the one detector that this file holds"}));
  CloseHeader(cards);
  return cards;
}

absl::StatusOr<SharedBytes> Cut(const SharedBytes& bytes, std::string_view wanted,
                                const ReadOptions& options) {
  NIGHTJAR_ASSIGN_OR_RETURN(FitsFile file, ParseStillImages(bytes, options.limits));
  NIGHTJAR_ASSIGN_OR_RETURN(const auto detectors, DetectorsOf(file, options, file.warnings));
  const auto detector = std::find_if(detectors.begin(), detectors.end(),
                                     [&](const DetectorHdus& d) { return d.name == wanted; });
  if (detector == detectors.end()) return BadInput("the file has no detector '{}'", ToUtf8(wanted));
  if (detectors.size() == 1) return bytes;

  std::string cut = CutPrimaryHeader(file.hdus[0], detector->hdus[0]->index == 0, detector->name);
  std::vector<const Hdu*> kept = detector->hdus;
  for (const Hdu& hdu : file.hdus) {
    if (WcsTables::IsTable(hdu) && std::find(kept.begin(), kept.end(), &hdu) == kept.end())
      kept.push_back(&hdu);
  }
  for (const Hdu* hdu : kept) {
    const std::string_view part = AsText(hdu->index == 0 ? hdu->data.bytes : hdu->whole.bytes);
    cut.reserve(cut.size() + PaddedSize(part.size()));
    cut.append(part).resize(PaddedSize(cut.size()));
  }
  return SharedBytes::Own(std::move(cut));
}

template <class T>
absl::StatusOr<T> Named(std::string_view name, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return BadInput("{}: {}", ToUtf8(name), ToUtf8(MessageOf(result.status())));
}

}  // namespace

const Profile& ProfileFor(const Header& header, const ReadOptions& options) {
  if (options.profile) return *options.profile;
  const Profile* chosen = options.choose_profile ? options.choose_profile(header) : nullptr;
  return chosen ? *chosen : MatchingProfile(header);
}

absl::Status CheckBareArray(const RawImage& image, const std::vector<std::string>& cards,
                            const FitsLimits& limits) {
  if (image.width < 1 || image.height < 1 || image.planes < 1) {
    return BadInput("{} x {} x {} is no size for an image", image.width, image.height, image.planes);
  }
  NIGHTJAR_RETURN_IF_ERROR(CheckImageSize(image.width, image.height, limits));
  const std::size_t plane_bytes = Rect{0, 0, image.width, image.height}.area() * BytesPerPixel(image.type);
  if (image.pixels.bytes.size() != plane_bytes * image.planes) {
    return BadInput("{} x {} x {} pixels need {} bytes, but there are {}", image.width, image.height,
                    image.planes, plane_bytes * image.planes, image.pixels.bytes.size());
  }
  const auto in_range = [](double value) { return std::abs(value) <= std::numeric_limits<float>::max(); };
  if (!in_range(image.bscale) || image.bscale == 0 || !in_range(image.bzero)) {
    return BadInput("a scale of {} and a zero of {} are unusable", image.bscale, image.bzero);
  }
  std::size_t header_bytes = 0;
  for (const std::string& card : cards) header_bytes += std::max(card.size(), kCardBytes);
  if (header_bytes > limits.max_header_bytes) {
    return BadInput("the header exceeds the limit of {} bytes", limits.max_header_bytes);
  }
  return absl::OkStatus();
}

absl::Status SurveyFile(const FitsFile& file, std::string_view name, const ReadOptions& options,
                        FileSummary& summary) {
  return SurveyDetectors(file, name, options, true, summary);
}

absl::StatusOr<std::vector<RawFrame>> ReadFrames(SharedBytes file, std::string_view name,
                                                 const ReadOptions& options) {
  return Named(name, Read(std::move(file), name, options));
}

absl::StatusOr<std::vector<RawFrame>> ReadDetectors(const FitsFile& file, std::string_view name,
                                                    const ReadOptions& options) {
  return Named(name, ReadEachDetector(file, name, options));
}

absl::StatusOr<RawFrame> ReadFrame(RawImage image, const std::vector<std::string>& cards,
                                   std::string_view name, const ReadOptions& options) {
  return Named(name, ReadArray(std::move(image), cards, name, options));
}

absl::StatusOr<FileSummary> DescribeFile(SharedBytes file, std::string_view name,
                                         const ReadOptions& options) {
  return Named(name, Summarise(std::move(file), name, options));
}

absl::StatusOr<SharedBytes> CutDetector(SharedBytes file, std::string_view name, std::string_view detector,
                                        const ReadOptions& options) {
  return Named(name, Cut(file, detector, options));
}

}  // namespace nightjar
