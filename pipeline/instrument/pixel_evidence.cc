#include "pipeline/instrument/pixel_evidence.h"

#include <fmt/core.h>

#include "pipeline/frame/names.h"

namespace nightjar {
namespace {

// Seconds. No shutter is slower at its shortest, and few flats take longer.
constexpr double kSlowestShutter = 0.15, kLongFlat = 30;

// What a sample says of the light on a frame whose bias is not known.
class Lighting {
 public:
  Lighting(const RawFrame& frame, const SceneSample& sample)
      : sample_(sample), exposure_(frame.info.exposure), saturation_(frame.amplifiers[0].saturation) {
    // Whether a header's gain is of shifted values or of the converter's is anyone's guess.
    const auto stated = frame.amplifiers[0].gain;
    const double gain = sample.step == 1 && stated > 0.1 && stated < 10 ? *stated : 1;
    shot_share_ = sample.noise * sample.noise * gain / (sample.level * sample.step);
  }

  // Floats from 0 to 1, and frames whose bias is gone, have no level to compare the noise with.
  bool in_adu() const { return sample_.level > 2 * sample_.noise && sample_.level > 2; }
  bool starry() const { return sample_.HasStars() || sample_.HasSharpStars(); }
  bool vignetted() const { return sample_.vignetting > sample_.noise; }
  bool has_hot_pixels() const { return sample_.hot_pixels >= 3; }

  // Biases are set to a few hundredths of the converter's range.
  bool bright() const {
    return sample_.level > 1500 * sample_.step || (saturation_ && sample_.level > *saturation_ / 4);
  }

  bool flat_like() const {
    const bool smooth = sample_.spread < std::max(2 * sample_.noise, 0.05 * sample_.level) &&
                        sample_.low > 0.6 * sample_.high;
    // A long dark of a warm camera has a level and its shot noise too.
    const bool shot_noise = shot_share_ > 0.2 && !(exposure_ > kLongFlat) && !warm();
    return in_adu() && bright() && smooth && (vignetted() ? shot_share_ > 0.05 || !in_counts() : shot_noise);
  }

  // `most_share` is how much of the level may be accounted for by the noise.
  bool unlit(double most_share) const {
    if (!in_adu() || starry() || vignetted() || sample_.excess > 5 * sample_.noise) return false;
    if (!warm() && sample_.overscan && sample_.level > *sample_.overscan + 3 * sample_.noise) return false;
    return shot_share_ < most_share && !(saturation_ && sample_.level > *saturation_ / 4);
  }

  bool dark_like() const { return unlit(warm() ? 2 : 0.3) && !flat_like(); }

 private:
  // Under a sky or a lamp, shot noise hides all but the hottest pixels.
  bool warm() const { return sample_.hot_pixels > std::max(1000 * sample_.megapixels, 10.0); }
  // The steps of an 8-bit camera are tens of electrons.
  bool in_counts() const { return !saturation_ || *saturation_ >= 256 * sample_.step; }

  const SceneSample& sample_;
  std::optional<double> exposure_, saturation_;
  // The variance, over what it would be if the whole level were light: near 1 for a flat, and small for a
  // bias.
  double shot_share_;
};

constexpr std::string_view kFlagsSettleIt = "name calibration frames with --bias, --dark or --flat";

// The reasons hold no figures, so that a night's frames share one message.
TypeVerdict Inferred(FrameType type, std::string_view pixels) {
  return {type, fmt::format("no keyword gives its type, and {}", pixels), std::string(kIfScienceAdvice)};
}

std::optional<TypeVerdict> CalibrationByPixels(const FrameInfo& info, const TypeEvidence& header,
                                               const Lighting& light) {
  if (light.starry()) return std::nullopt;
  // A target's name may be left over from the last light, but then the frame may also be a clouded one.
  const bool aimed = !info.target.empty() && header.suggested == FrameType::kUnknown;
  if (light.flat_like()) {
    // The infrared sky is as bright and even as a lamp, and so is a moonlit one in a long exposure.
    if (header.suggested != FrameType::kFlat &&
        (info.infrared || info.exposure > kLongFlat || (aimed && !light.vignetted()))) {
      return std::nullopt;
    }
    return Inferred(FrameType::kFlat, "its pixels are bright and even, without stars");
  }
  // A low bias can be as noisy as that much sky, but no one exposes an empty sky so briefly.
  const bool brief = info.exposure && *info.exposure <= kSlowestShutter;
  if (!light.dark_like() && !(brief && !aimed && !light.bright() && light.unlit(2))) return std::nullopt;
  if (brief || (!info.exposure && !light.has_hot_pixels())) {
    if (aimed && info.exposure.value_or(1) >= 0.01) return std::nullopt;
    return Inferred(FrameType::kBias, "its pixels show neither light nor a long exposure");
  }
  if (!info.exposure || (aimed && !light.has_hot_pixels())) return std::nullopt;
  return Inferred(FrameType::kDark, "its pixels show neither stars nor sky");
}

// For a frame that is science for want of any other word, or of no type at all.
std::optional<TypeVerdict> JudgeUntyped(const FrameInfo& info, const TypeEvidence& header,
                                        const Lighting& light) {
  if (auto verdict = CalibrationByPixels(info, header, light)) return verdict;
  if (light.starry()) {
    TypeVerdict verdict{FrameType::kScience, "no keyword gives its type, and its pixels show stars"};
    const bool unaimed = info.target.empty() || header.suggested == FrameType::kFlat;
    if (unaimed && !info.infrared && light.flat_like() && info.exposure <= kLongFlat)
      verdict.doubt = "if it is a twilight flat, name it with --flat";
    return verdict;
  }
  if (info.type != FrameType::kScience || !(light.flat_like() || light.unlit(2))) return std::nullopt;
  return TypeVerdict{FrameType::kScience, info.type_reason + ", though its pixels show no stars",
                     std::string(kFlagsSettleIt)};
}

// For a frame whose keyword says science, while a name says otherwise.
std::optional<TypeVerdict> JudgeDoubtedScience(const FrameInfo& info, const TypeEvidence& header,
                                               const Lighting& light) {
  if (light.starry()) {
    if (header.suggested == FrameType::kFlat && light.flat_like()) return std::nullopt;
    return TypeVerdict{FrameType::kScience, header.keyword};
  }
  auto verdict = CalibrationByPixels(info, header, light);
  if (!verdict || !header.plainly_suggested || verdict->type != header.suggested) return std::nullopt;
  verdict->reason =
      fmt::format("{}, and its pixels are those of a {}", info.type_reason, NameOf(verdict->type));
  return verdict;
}

}  // namespace

bool PixelsMayDecide(const FrameInfo& info, const TypeEvidence& header) {
  if (header.settled || info.is_master) return false;
  if (info.type == FrameType::kScience && !info.type_inferred) return header.doubted;
  return info.type == FrameType::kUnknown ||
         (info.type_inferred && (info.type == FrameType::kScience || info.type == FrameType::kBias ||
                                 info.type == FrameType::kDark));
}

std::optional<TypeVerdict> TypeByPixels(const RawFrame& frame, const TypeEvidence& header,
                                        const SceneSample& sample) {
  const FrameInfo& info = frame.info;
  const Lighting light(frame, sample);
  if (info.type == FrameType::kScience && !info.type_inferred)
    return JudgeDoubtedScience(info, header, light);
  if (info.type == FrameType::kScience || info.type == FrameType::kUnknown)
    return JudgeUntyped(info, header, light);
  // Only a name or the exposure made it a bias or a dark. An EXPTIME in whole seconds makes 0 of a short
  // flat.
  if (info.exposure > 0 && sample.HasStars(5)) {
    return TypeVerdict{FrameType::kScience, info.type_reason + ", but its pixels show stars",
                       fmt::format("if it is a {0} frame, name it with --{0}", NameOf(info.type))};
  }
  if (header.suggested == FrameType::kUnknown && light.flat_like() && !light.starry() && !info.infrared) {
    return TypeVerdict{FrameType::kFlat, info.type_reason + ", but its pixels are bright and even",
                       "if it is a bias, name it with --bias"};
  }
  return std::nullopt;
}

bool PixelsMayDisagree(const FrameInfo& info) {
  return !info.is_master && (info.type == FrameType::kBias || info.type == FrameType::kDark ||
                             (info.type == FrameType::kFlat && info.flat_kind != FlatKind::kLampOff));
}

std::optional<std::string> Disagreement(const RawFrame& frame, const TypeEvidence& header,
                                        const SceneSample& sample) {
  const FrameInfo& info = frame.info;
  const Lighting light(frame, sample);
  std::string_view seen;
  if (info.type != FrameType::kFlat) {
    if (light.flat_like() && !info.infrared && (light.vignetted() || info.type == FrameType::kBias))
      seen = "are lit like a flat's";
    if (sample.HasStars(3)) seen = "show stars";
  } else if (light.unlit(0.08)) {
    seen = "show no light";
  } else if (!header.by_user && !info.infrared && sample.HasStars(5) && light.in_adu() && !light.bright()) {
    seen = "show stars on a faint sky";
  }
  if (seen.empty()) return std::nullopt;
  return fmt::format(
      "it is taken for a {} ({}), but its pixels {}: leave it out, or give its true type with --bias, --dark "
      "or "
      "--flat",
      NameOf(info.type), info.type_reason, seen);
}

}  // namespace nightjar
