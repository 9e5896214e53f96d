#include "server/storage/stored_header.h"

#include <cstring>
#include <type_traits>

#include "pipeline/frame/spectrograph_setup.h"

namespace nightjar {
namespace {

// The first byte. Raise it with any change to the members below, or to the values of their enums.
constexpr std::uint8_t kHeaderLayout = 1;

template <class T, class Bare>
concept MaybeConst = std::is_same_v<std::remove_const_t<T>, Bare>;

// These hand a struct's members to a writer or a reader. Binding them all makes a new one a compile error.
void VisitMembers(MaybeConst<FrameInfo> auto& info, auto& visit) {
  auto& [name, type, flat_kind, is_master, type_reason, profile, profile_recipe, detector, telescope,
         instrument, target, filter, sensor, infrared, width, height, bin_x, bin_y, window_x, window_y,
         row_order, read_mode, gain_setting, temperature, exposure, coadds, start, pointing, dither,
         pixel_scale, wcs, distortion, airmass, unit, applied, possible_filter, serial_number, focal_length,
         rotator_angle, gain_cards, spectrum_reason, type_inferred, bayer_pattern, rgb, series_length,
         spectrograph, bayer_x, bayer_y, bayer_doubt, bayer_from_pixels, site, equinox] = info;
  visit(name, type, flat_kind, is_master, type_reason, profile, profile_recipe, detector, telescope,
        instrument, target, filter, sensor, infrared, width, height, bin_x, bin_y, window_x, window_y,
        row_order, read_mode, gain_setting, temperature, exposure, coadds, start, pointing, dither,
        pixel_scale, wcs, distortion, airmass, unit, applied.bias, applied.dark, applied.flat,
        possible_filter, serial_number, focal_length, rotator_angle, gain_cards, spectrum_reason,
        type_inferred, bayer_pattern, rgb, series_length, spectrograph, bayer_x, bayer_y, bayer_doubt,
        bayer_from_pixels, site, equinox);
}

void VisitMembers(MaybeConst<SpectrographSetup> auto& setup, auto& visit) {
  auto& [disperser, slit, angle, axis, centre, dispersion, shortest, longest, lamps, nod, standard,
         unsupported, surely_slits] = setup;
  visit(disperser, slit, angle, axis, centre, dispersion, shortest, longest, lamps, nod, standard,
        unsupported, surely_slits);
}

void VisitMembers(MaybeConst<Wcs> auto& wcs, auto& visit) {
  auto& [tangent_point, to_plane, system, equinox] = wcs;
  visit(tangent_point, to_plane, system, equinox);
}

void VisitMembers(MaybeConst<Distortion> auto& distortion, auto& visit) {
  auto& [order, origin, unit, x, y] = distortion;
  visit(order, origin, unit, x, y);
}

// Those whose bytes are their whole value, and may be any.
template <class T>
concept PlainBytes =
    std::is_arithmetic_v<std::remove_extent_t<T>> || std::is_enum_v<T> || std::is_same_v<T, Point> ||
    std::is_same_v<T, SkyPosition> || std::is_same_v<T, Affine> || std::is_same_v<T, Site>;

class HeaderWriter {
 public:
  void operator()(const auto&... values) { (Put(values), ...); }
  std::string Take() && { return std::move(bytes_); }

 private:
  template <class T>
  void Put(const T& value) {
    if constexpr (PlainBytes<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires { *value; }) {  // an optional or a pointer
      Put(static_cast<bool>(value));
      if (value) Put(*value);
    } else {
      VisitMembers(value, *this);
    }
  }
  void Put(const std::string& text) {
    Put(static_cast<std::uint32_t>(text.size()));
    bytes_ += text;
  }
  void Put(const std::vector<std::pair<std::string, std::string>>& cards) {
    for (const auto& [keyword, value] : cards) (*this)(true, keyword, value);
    Put(false);
  }
  void Put(const absl::Time& time) {
    const timespec parts = absl::ToTimespec(time);
    // A time counts in quarters of a nanosecond.
    (*this)(parts.tv_sec, (time - absl::FromUnixSeconds(parts.tv_sec)) * 4 / absl::Nanoseconds(1));
  }

  std::string bytes_;
};

class HeaderReader {
 public:
  explicit HeaderReader(std::string_view bytes) : rest_(bytes) {}

  void operator()(auto&... values) { (Get(values), ...); }
  bool took_all() const { return !overran_ && rest_.empty(); }

 private:
  // Empty once the bytes run out, which leaves every later value as it was.
  std::string_view Next(std::size_t size) {
    overran_ |= size > rest_.size();
    if (overran_) return {};
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }
  bool NextFlag() { return Next(1) == "\1"; }

  template <class T>
  void Get(T& value) {
    if constexpr (PlainBytes<T>) {
      if (const std::string_view bytes = Next(sizeof value); !overran_)
        std::memcpy(&value, bytes.data(), sizeof value);
    } else {
      VisitMembers(value, *this);
    }
  }
  void Get(bool& flag) { flag = NextFlag(); }
  template <class T>
  void Get(std::optional<T>& value) {
    if (NextFlag()) Get(value.emplace());
  }
  template <class T>
  void Get(std::shared_ptr<const T>& pointer) {
    if (!NextFlag()) return;
    auto value = std::make_shared<T>();
    Get(*value);
    pointer = std::move(value);
  }
  void Get(std::string& text) {
    std::uint32_t size = 0;
    Get(size);
    text = Next(size);
  }
  void Get(std::vector<std::pair<std::string, std::string>>& cards) {
    while (NextFlag()) {
      auto& [keyword, value] = cards.emplace_back();
      (*this)(keyword, value);
    }
  }
  void Get(absl::Time& time) {
    std::int64_t seconds = 0, quarters = 0;
    (*this)(seconds, quarters);
    time = absl::FromUnixSeconds(seconds) + absl::Nanoseconds(quarters) / 4;
  }

  std::string_view rest_;
  bool overran_ = false;
};

template <class Enum>
bool IsUpTo(Enum value, Enum last) {
  return static_cast<unsigned>(value) <= static_cast<unsigned>(last);
}

}  // namespace

std::string EncodeHeader(const FrameInfo& info) {
  HeaderWriter writer;
  writer(kHeaderLayout, info);
  return std::move(writer).Take();
}

std::optional<FrameInfo> ParseStoredHeader(std::string_view bytes) {
  HeaderReader reader(bytes);
  std::uint8_t layout = 0;
  std::optional<FrameInfo> info(std::in_place);
  reader(layout, *info);
  const bool in_range = IsUpTo(info->type, FrameType::kTemplate) &&
                        IsUpTo(info->flat_kind, FlatKind::kTwilight) &&
                        IsUpTo(info->row_order, RowOrder::kTopDown) &&
                        (!info->distortion || IsUpTo(info->distortion->order, Distortion::kMaxOrder));
  if (layout != kHeaderLayout || !reader.took_all() || !in_range) info.reset();
  return info;
}

}  // namespace nightjar
