// Picks the quickest reader that can read an array.
#pragma once

#include <span>
#include <variant>

#include "pipeline/backend/backend.h"
#include "pipeline/frame/frame.h"

namespace nightjar {

// A part of an array that is on the device.
struct Section {
  const RawImage& image;
  const std::byte* device_pixels;
  Rect rect;
  bool flip_x = false, flip_y = false;
  int first_plane = 0;
};

struct Corrections {
  Levels levels;
  int reads = 1, fowler_pairs = 0;  // as in GeneralReader
  float read_level = 0;             // ADU to take from each of the reads before its linearity
  int coadds = 1;
  std::span<const double> linearity;
  // Instead of `linearity`: the coefficient planes one above the other, and the section's corner in them.
  In<float> linearity_cube;
  int cube_planes = 0, cube_x = 0, cube_y = 0;
};

struct Reader {
  std::variant<FastReader<std::uint16_t>, FastReader<std::uint32_t>, GeneralReader> formula;
  Plane<float> coefficients;  // what `formula` points to
};

Reader MakeReader(Backend& backend, const Section& section, const Corrections& corrections = {});

// Fills `place` of `adu`.
void DecodeInto(Backend& backend, const Reader& reader, Rect place, Out<float> adu);
Plane<float> DecodeSection(Backend& backend, const Section& section, const Corrections& corrections = {});

}  // namespace nightjar
