#include "pipeline/instrument/amplifiers.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "pipeline/base/status.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/stored_type.h"
#include "pipeline/instrument/profile_rules.h"
#include "pipeline/instrument/settings.h"

namespace nightjar {
namespace {

bool Fits(const Rect& rect, const RawImage& image) {
  return rect.right() <= image.width && rect.top() <= image.height;
}

Rect Overlap(const Rect& a, const Rect& b) {
  const int x = std::max(a.x, b.x), y = std::max(a.y, b.y);
  return {x, y, std::min(a.right(), b.right()) - x, std::min(a.top(), b.top()) - y};
}

std::optional<HeaderSection> PlaceOf(const Fields& fields) {
  for (const FieldValue& value : fields.All(HeaderField::kDetectorSection)) {
    if (const auto section = ParseSection(value.text); section && !section->rect.empty()) return section;
  }
  return std::nullopt;
}

// Amplifiers that share an array have a letter or number after each keyword: DATASECA, or TSEC11.
std::vector<AmplifierSections> SuffixedSections(const Header& header) {
  struct Family {
    std::string data, overscan, place;
    std::string_view suffixes;
  };
  static const Family kFamilies[] = {{"DATASEC", "BIASSEC", "DETSEC", "A B C D 1 2 3 4"},
                                     {"DSEC", "BSEC", "CSEC", "A B C D 1 2 3 4 11 12 21 22"}};
  std::vector<AmplifierSections> amplifiers;
  for (const Family& family : kFamilies) {
    for (const std::string_view piece : Split(family.suffixes, " ")) {
      const std::string suffix(piece);
      if (!header.Has(family.data + suffix)) continue;
      const auto section = [&](const std::string& stem) {
        return ParseSection(header.Text(stem + suffix).value_or(""));
      };
      const auto positive = [&](const std::string& keyword) {
        return header.Number(keyword) > 0 ? header.Number(keyword) : std::nullopt;
      };
      const auto data = section(family.data);
      if (!data || data->rect.empty()) continue;
      amplifiers.push_back({*data, section(family.overscan).value_or(HeaderSection()).rect,
                            section(family.place), positive("GAIN" + suffix), positive("RDNOISE" + suffix),
                            positive("SATURAT" + suffix)});
    }
    if (amplifiers.size() > 1) return amplifiers;
    amplifiers.clear();
  }
  return amplifiers;
}

// Lick's controllers count the amplifiers along a row, and put all their overscans after the data.
std::vector<AmplifierSections> CountedSections(const Header& header, const RawImage& image) {
  const std::int64_t count = header.Integer("AMPSROW").value_or(0),
                     columns = header.Integer("COVER").value_or(0);
  if (count != 2 || header.Integer("AMPSCOL") != 1 || columns < 1 || 8 * columns > image.width) return {};
  const Rect data = ParseSection(header.Text("DATASEC").value_or("")).value_or(HeaderSection()).rect;
  // The amplifiers meet in the middle of the sensor, which is that of the data only without a window.
  const double sensor = header.Number("DNAXIS1").value_or(0),
               bin = std::abs(header.Number("CDELT1U").value_or(1));
  if (data.right() + 2 * columns != image.width || data.width * bin != sensor) return {};
  const int half = data.width / 2, strip = static_cast<int>(columns);
  return {{{{data.x, data.y, half, data.height}}, {data.right(), data.y, strip, data.height}},
          {{{data.x + half, data.y, data.width - half, data.height}},
           {data.right() + strip, data.y, strip, data.height}}};
}

// The larger part of `data` on either side of an overscan strip that crosses it.
Rect Beside(const Rect& data, const Rect& strip) {
  const Rect cut = Overlap(data, strip);
  if (cut.empty()) return data;
  const bool columns = std::int64_t{cut.height} * data.width >= std::int64_t{cut.width} * data.height;
  const Rect before = columns ? Rect{data.x, data.y, cut.x - data.x, data.height}
                              : Rect{data.x, data.y, data.width, cut.y - data.y};
  const Rect after = columns ? Rect{cut.right(), data.y, data.right() - cut.right(), data.height}
                             : Rect{data.x, cut.top(), data.width, data.top() - cut.top()};
  return before.area() >= after.area() ? before : after;
}

class SectionReader {
 public:
  SectionReader(const Fields& fields, const RawImage& image, Warnings& warnings)
      : fields_(fields), image_(image), whole_{0, 0, image.width, image.height}, warnings_(warnings) {}

  AmplifierSections Read(bool joined) {
    AmplifierSections amplifier{.data = {whole_}, .place = PlaceOf(fields_)};
    std::vector<FieldValue> values = fields_.All(HeaderField::kDataSection);
    // TRIMSEC may cut good pixels off an edge, and would open a seam between amplifiers.
    if (joined && !values.empty() && !values[0].by_profile) std::reverse(values.begin(), values.end());
    for (const FieldValue& value : values) {
      const auto data = ParseSection(value.text, image_.width, image_.height);
      // The array has been trimmed, and the header still describes the raw one.
      if (data && !Fits(data->rect, image_) && data->rect.width == image_.width &&
          data->rect.height == image_.height)
        return amplifier;
      if (!Usable(value, data, "data_section")) continue;
      amplifier.data = *data;
      break;
    }
    Rect& data = amplifier.data.rect;
    const bool was_trimmed = !values.empty() && data == whole_;
    for (const FieldValue& value : fields_.All(HeaderField::kOverscanSection)) {
      const auto overscan = ParseSection(value.text, image_.width, image_.height);
      if (!overscan && value.keyword == "OVERSCAN") continue;  // IRAF's note that it has been subtracted
      if (overscan && !Fits(overscan->rect, image_) && was_trimmed) return amplifier;
      if (!Usable(value, overscan, "overscan_section")) continue;
      const Rect rest = Beside(data, overscan->rect);
      if (2 * rest.area() < data.area()) {
        warnings_.push_back(value.Quote() + ", which covers the image: no overscan is subtracted");
        continue;
      }
      data = rest;
      amplifier.overscan = overscan->rect;
      return amplifier;
    }
    ReadColumnCounts(amplifier);
    return amplifier;
  }

 private:
  bool Usable(const FieldValue& value, const std::optional<HeaderSection>& section, std::string_view field) {
    if (section && Fits(section->rect, image_)) return !section->rect.empty();
    warnings_.push_back(
        fmt::format("{}, which is no section of the {} x {} array and is ignored; an --instrument profile's "
                    "values.{} settles it",
                    value.Quote(), image_.width, image_.height, field));
    return false;
  }

  // Some headers count the overscan's columns instead.
  void ReadColumnCounts(AmplifierSections& amplifier) {
    const auto count = [&](HeaderField field) {
      const double columns = fields_.Number(field).value_or(0);
      return columns >= 1 && 4 * columns < image_.width ? static_cast<int>(columns) : 0;
    };
    const int before = count(HeaderField::kPrescanColumns), after = count(HeaderField::kOverscanColumns);
    if (before + after == 0) return;
    Rect& data = amplifier.data.rect;
    if (fields_.First(HeaderField::kDataSection)) {
      if (data.width == image_.width) return;  // already trimmed
      if (after > 0 && image_.width - data.right() != after) {
        warnings_.push_back(fmt::format(
            "{}, but {} columns follow the data: no overscan is subtracted; an --instrument profile's "
            "[[amplifiers]] settle it",
            fields_.First(HeaderField::kOverscanColumns)->Quote(), image_.width - data.right()));
        return;
      }
    } else {
      data = {before, 0, image_.width - before - after, image_.height};
    }
    amplifier.overscan = after > 0 ? Rect{data.right(), data.y, after, data.height}
                                   : Rect{0, data.y, std::min(before, data.x), data.height};
  }

  const Fields& fields_;
  const RawImage& image_;
  const Rect whole_;
  Warnings& warnings_;
};

absl::StatusOr<std::vector<AmplifierSections>> SectionsOf(const Fields& fields, const RawImage& image,
                                                          bool joined, RawFrame& frame) {
  const bool by_profile = !fields.profile().amplifiers.empty();
  auto amplifiers = by_profile ? fields.profile().amplifiers : SuffixedSections(fields.header());
  if (amplifiers.empty()) amplifiers = CountedSections(fields.header(), image);
  std::size_t area = 0;
  bool fit = true;
  for (const AmplifierSections& amplifier : amplifiers) {
    area += amplifier.data.rect.area();
    fit = fit && Fits(amplifier.data.rect, image) && Fits(amplifier.overscan, image) &&
          Overlap(amplifier.data.rect, amplifier.overscan).empty();
  }
  if (!amplifiers.empty() && fit) return amplifiers;
  const Rect whole{0, 0, image.width, image.height};
  if (area == whole.area()) return std::vector<AmplifierSections>{{{whole}}};  // already trimmed and joined
  if (by_profile) {
    return BadInput("the amplifiers of profile {} do not fit the {} x {} array", fields.profile().name,
                    image.width, image.height);
  }
  if (!amplifiers.empty())
    frame.warnings.emplace_back(
        "the sections of the separate amplifiers do not fit the array, and are ignored");
  return std::vector{SectionReader(fields, image, frame.warnings).Read(joined)};
}

std::optional<double> CeilingOf(const RawImage& image, const Header& header) {
  if (IsFloat(image.type)) {
    const std::optional<double> stated = header.Number(kCeilingKeyword);
    return stated > 0 ? stated : std::nullopt;
  }
  if (image.bscale < 0) return std::nullopt;
  const double largest = WithStoredType(
      image.type, []<class T>(T) { return static_cast<double>(std::numeric_limits<T>::max()); });
  return image.bzero + image.bscale * largest;
}

// For one coadd.
std::optional<double> SaturationOf(std::optional<double> stated, std::optional<double> ceiling, int coadds) {
  if (!ceiling) return stated;
  return std::min(stated.value_or(*ceiling), *ceiling / coadds);
}

void DropImpossible(std::string_view name, std::optional<double>& value, bool (*possible)(double),
                    Warnings& warnings) {
  if (!value || possible(*value)) return;
  warnings.push_back(fmt::format("a {} of {:g} is impossible, and is ignored", name, *value));
  value.reset();
}

// Packs the amplifiers in the order of their places, which may be in unbinned pixels.
absl::Status Join(const std::vector<Rect>& places, RawFrame& frame) {
  std::map<int, int> widths, heights;  // by position
  std::set<std::pair<int, int>> corners;
  bool regular = true;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Rect& data = frame.amplifiers[i].data;
    regular = regular && widths.emplace(places[i].x, data.width).first->second == data.width &&
              heights.emplace(places[i].y, data.height).first->second == data.height;
    corners.emplace(places[i].x, places[i].y);
  }
  if (!regular || corners.size() != places.size() || widths.size() * heights.size() != places.size()) {
    return BadInput("the sections (DETSEC) of the {} amplifiers do not make a rectangle", places.size());
  }
  const auto accumulate = [](std::map<int, int>& lengths) {
    std::int64_t total = 0;
    for (auto& [position, length] : lengths) total += std::exchange(length, static_cast<int>(total));
    return static_cast<int>(std::min<std::int64_t>(total, std::numeric_limits<int>::max()));
  };
  frame.info.width = accumulate(widths);
  frame.info.height = accumulate(heights);
  for (std::size_t i = 0; i < places.size(); ++i) {
    frame.amplifiers[i].x = widths[places[i].x];
    frame.amplifiers[i].y = heights[places[i].y];
  }
  return absl::OkStatus();
}

void TurnBottomUp(const Fields& fields, RawFrame& frame) {
  const auto order = fields.First(HeaderField::kRowOrder);
  if (!order) return;
  frame.info.row_order = LowerCase(order->text).starts_with("top") ? RowOrder::kTopDown : RowOrder::kBottomUp;
  if (LowerCase(order->text).starts_with("bottom")) return;
  if (frame.info.row_order != RowOrder::kTopDown) {
    frame.warnings.push_back(
        order->Quote() +
        ", neither TOP-DOWN nor BOTTOM-UP; an --instrument profile's values.row_order settles it");
    return;
  }
  for (Amplifier& amplifier : frame.amplifiers) {
    amplifier.y = frame.info.height - amplifier.y - amplifier.data.height;
    amplifier.flip_y = !amplifier.flip_y;
  }
}

}  // namespace

absl::Status LayOutAmplifiers(std::span<const Fields> headers, RawFrame& frame) {
  const bool joined = headers.size() > 1;
  std::vector<Rect> places;
  for (std::size_t index = 0; index < headers.size(); ++index) {
    const Fields& fields = headers[index];
    const RawImage& image = frame.images[index];
    if (image.planes != frame.images[0].planes)
      return BadInput("the amplifiers have different numbers of planes");
    NIGHTJAR_ASSIGN_OR_RETURN(const auto all, SectionsOf(fields, image, joined, frame));
    const auto gain = ReadGain(fields, frame.warnings);
    for (AmplifierSections sections : all) {
      if (!sections.read_noise) sections.read_noise = fields.Positive(HeaderField::kReadNoise);
      DropImpossible("gain", sections.gain, IsPossibleGain, frame.warnings);
      DropImpossible("read noise", sections.read_noise, IsPossibleReadNoise, frame.warnings);
      // A lone amplifier stays as it was stored, like a master that says nothing of its place.
      const bool alone = !joined && all.size() == 1;
      std::optional<HeaderSection> place = alone ? std::nullopt : sections.place;
      if (joined && !place) place = PlaceOf(fields);
      if (joined && !place)
        return BadInput("one detector has {} HDUs, but no DETSEC to join them by", headers.size());
      places.push_back(place.value_or(sections.data).rect);
      frame.amplifiers.push_back({
          .image = static_cast<int>(index),
          .data = sections.data.rect,
          .overscan = sections.overscan.empty() ? Rect() : sections.overscan,
          .flip_x = !alone && sections.data.reversed_x != (place && place->reversed_x),
          .flip_y = !alone && sections.data.reversed_y != (place && place->reversed_y),
          .gain = sections.gain ? sections.gain : gain,
          .read_noise = sections.read_noise,
          .saturation = SaturationOf(
              sections.saturation ? sections.saturation : fields.Positive(HeaderField::kSaturation),
              CeilingOf(image, fields.header()), frame.info.coadds),
          .ceiling = CeilingOf(image, fields.header()),
      });
    }
  }
  NIGHTJAR_RETURN_IF_ERROR(Join(places, frame));
  if (joined) {
    // The first HDU's corner depends on the order of the amplifiers.
    frame.info.window_x = frame.info.window_y = 0;
  }
  TurnBottomUp(headers[0], frame);
  return absl::OkStatus();
}

bool SectionsAbut(std::span<const Fields> headers) {
  std::vector<Rect> places;
  for (const Fields& fields : headers) {
    const auto place = PlaceOf(fields);
    if (!place) return false;
    places.push_back(place->rect);
  }
  Rect bounds = places[0];
  std::size_t area = 0;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Rect& place = places[i];
    const int x = std::min(bounds.x, place.x), y = std::min(bounds.y, place.y);
    bounds = {x, y, std::max(bounds.right(), place.right()) - x, std::max(bounds.top(), place.top()) - y};
    area += place.area();
    for (std::size_t j = 0; j < i; ++j) {
      if (!Overlap(place, places[j]).empty()) return false;
    }
  }
  return area == bounds.area();
}

Affine ToArray(const Amplifier& amplifier) {
  const Rect& data = amplifier.data;
  Affine map = Affine::Shift(data.x - amplifier.x, data.y - amplifier.y);
  if (amplifier.flip_x) map.xx = -1, map.dx = data.right() - 1 + amplifier.x;
  if (amplifier.flip_y) map.yy = -1, map.dy = data.top() - 1 + amplifier.y;
  return map;
}

Rect UntrimmedBounds(const RawFrame& frame) {
  const auto array_of = [&](const Amplifier& amplifier) {
    const RawImage& image = frame.images[amplifier.image];
    return Rect{amplifier.x - amplifier.data.x, amplifier.y - amplifier.data.y, image.width, image.height};
  };
  const Amplifier& first = frame.amplifiers.front();
  const bool only_cut = std::ranges::all_of(frame.amplifiers, [&](const Amplifier& one) {
    return one.image == first.image && !one.flip_x && !one.flip_y && array_of(one) == array_of(first);
  });
  return only_cut ? array_of(first) : Rect{0, 0, frame.info.width, frame.info.height};
}

RawFrame Untrimmed(RawFrame frame) {
  const Rect bounds = UntrimmedBounds(frame);
  if (bounds == Rect{0, 0, frame.info.width, frame.info.height}) return frame;
  frame.amplifiers = {{.image = frame.amplifiers.front().image, .data = {0, 0, bounds.width, bounds.height}}};
  frame.info.width = bounds.width, frame.info.height = bounds.height;
  return frame;
}

}  // namespace nightjar
