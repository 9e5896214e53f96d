// Detector corrections, and the planes that they need from the masters.
#pragma once

#include "pipeline/base/image.h"
#include "pipeline/kernels/readers.h"

namespace nightjar {

// One amplifier in linear ADU, for calibration frames and for combining.
template <class Reader>
struct Decode {
  Reader read;
  Rect place;  // in `adu`
  Out<float> adu;

  NIGHTJAR_HD Size extent() const { return {place.width, place.height}; }
  NIGHTJAR_HD void operator()(int x, int y) const { adu(place.x + x, place.y + y) = read(x, y).adu; }
};

// One amplifier of a science frame, from stored bytes to ADU/s with variance and flags, in one pass.
template <class Reader>
struct Calibrate {
  Reader read;
  Rect place;              // in the trimmed frame
  In<float> offset;        // ADU: bias and dark
  In<float> dark_signal;   // ADU: the part of `offset` that has shot noise
  In<float> inverse_flat;  // NaN at bad pixels
  In<Flags> bad_pixels;
  float offset_shift;   // ADU to take from `offset`
  float to_rate;        // 1 / exposure, times this amplifier's gain relative to the mean
  float shot_variance;  // ADU^2 for each ADU of signal
  float read_variance;  // ADU^2
  Out<float> science, variance;
  Out<Flags> flags;

  NIGHTJAR_HD Size extent() const { return {place.width, place.height}; }
  NIGHTJAR_HD void operator()(int column, int row) const {
    const int x = place.x + column, y = place.y + row;
    Reading reading = read(column, row);
    const float signal = Or(reading.adu, kNan) - (offset(x, y) - offset_shift);
    const float factor = inverse_flat(x, y) * to_rate;
    const float shot = Max(Or(signal + dark_signal(x, y), 0.f), 0.f) * shot_variance;
    const float value = signal * factor;
    science(x, y) = value;
    variance(x, y) = IsDefined(value) ? (shot + read_variance) * factor * factor : kNan;
    flags(x, y) = static_cast<Flags>(bad_pixels(x, y) | (reading.saturated ? flag::kSaturated : 0) |
                                     (IsDefined(reading.adu) ? 0 : flag::kNoData));
  }
};

// Turns masters into what Calibrate reads. Absent masters are null.
struct PrepareCalibration {
  In<float> bias, dark, flat, bad_pixel_map;
  float bias_in_dark;  // how much of `bias` the dark still holds
  float bias_scale, dark_scale;
  float dark_level;     // ADU: median of the dark less the bias in it
  float dark_pedestal;  // ADU of that which has no shot noise
  float hot_limit;      // ADU from `dark_level`
  float flat_low, flat_high;
  int border;  // reference pixels
  Out<float> offset, dark_signal, inverse_flat;
  Out<Flags> bad_pixels;

  NIGHTJAR_HD Size extent() const { return offset.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float zero = bias.data ? bias(x, y) : 0.f;
    const float current = dark.data ? dark(x, y) - bias_in_dark * zero : 0.f;
    const float response = flat.data ? flat(x, y) : 1.f;
    const float mapped = bad_pixel_map.data ? bad_pixel_map(x, y) : 0.f;
    const bool reference = (Min(x, offset.width - 1 - x) < border) | (Min(y, offset.height - 1 - y) < border);
    const bool steady = IsDefined(zero) & (fabsf(current - dark_level) <= hot_limit);
    const bool responsive = (response >= flat_low) & (response <= flat_high);
    const int bad = (reference ? flag::kNoData : 0) | (mapped != 0 ? flag::kBadPixel : 0) |
                    (steady ? 0 : flag::kHotPixel) | (responsive ? 0 : flag::kBadFlat);
    offset(x, y) = Or(bias_scale * zero + dark_scale * current, 0.f);
    dark_signal(x, y) = Or(dark_scale * (current - dark_pedestal), 0.f);
    inverse_flat(x, y) = bad ? kNan : 1 / response;
    bad_pixels(x, y) = static_cast<Flags>(bad);
  }
};

// The clipped mean of each row of an overscan strip.
struct AverageRows {
  In<float> strip;
  float* means;

  NIGHTJAR_HD int count() const { return strip.height; }
  template <class Team>
  NIGHTJAR_HD void operator()(int y, Team team) const {
    float centre = 0, reach = kInfinity;
    for (int round = 0; round < 4; ++round) {
      float n = 0, sum = 0, squares = 0;
      for (int x = team.rank(); x < strip.width; x += Team::kSize) {
        const float offset = strip(x, y) - centre;
        if (fabsf(offset) <= reach) n += 1, sum += offset, squares += offset * offset;
      }
      n = team.Sum(n), sum = team.Sum(sum) / n, squares = team.Sum(squares) / n;
      centre += sum;
      // The first round only finds the level, about which the squares are exact enough.
      if (round > 0) reach = 3 * sqrtf(Max(Or(squares - sum * sum, 0.f), 0.f)) + 0.5f;
    }
    if (team.rank() == 0) means[y] = centre;
  }
};

// Flags pixels that saturated lately, and remembers those that saturate now. Times are in seconds.
struct TrackPersistence {
  float start, forget_at;
  Out<float> tainted_until;
  Out<Flags> flags;

  NIGHTJAR_HD Size extent() const { return flags.size(); }
  NIGHTJAR_HD bool Test(Around at) const {
    return ((In<Flags>{flags.data, flags.width}(at.x, at.y) & flag::kSaturated) != 0) |
           (In<float>{tainted_until.data, flags.width}(at.x, at.y) > start);
  }
  NIGHTJAR_HD void Found(int x, int y) const {
    if (flags(x, y) & flag::kSaturated) {
      tainted_until(x, y) = forget_at;
    } else {
      flags(x, y) |= flag::kPersistence;
    }
  }
};

// Subtracts a level from each column and each row. A line whose level is NaN is flagged as bad.
struct MendLines {
  const float *columns, *rows;
  Out<float> science, variance;
  Out<Flags> flags;

  NIGHTJAR_HD Size extent() const { return science.size(); }
  NIGHTJAR_HD void operator()(int x, int y) const {
    const float level = LoadConstant(columns + x) + LoadConstant(rows + y);
    science(x, y) -= level;
    variance(x, y) = IsDefined(level) ? variance(x, y) : kNan;
    flags(x, y) |= IsDefined(level) ? 0 : flag::kBadPixel;
  }
};

using CalibrationOperations =
    Operations<Decode<FastReader<std::uint16_t>>, Decode<FastReader<std::uint32_t>>, Decode<GeneralReader>,
               Calibrate<FastReader<std::uint16_t>>, Calibrate<FastReader<std::uint32_t>>,
               Calibrate<GeneralReader>, PrepareCalibration, AverageRows, TrackPersistence, MendLines>;

}  // namespace nightjar
