// Enums are stored by name, so that the code's may be reordered.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "pipeline/frame/frame.h"
#include "pipeline/results/results.h"

namespace nightjar {

template <class Enum>
using Names = std::initializer_list<std::pair<Enum, std::string_view>>;

inline const Names<FrameType> kFrameTypes = {
    {FrameType::kScience, "science"},     {FrameType::kBias, "bias"}, {FrameType::kDark, "dark"},
    {FrameType::kFlat, "flat"},           {FrameType::kSky, "sky"},   {FrameType::kBadPixels, "bad_pixels"},
    {FrameType::kLinearity, "linearity"}, {FrameType::kArc, "arc"},   {FrameType::kStandard, "standard"},
    {FrameType::kTemplate, "template"}};
inline const Names<FrameStatus> kFrameStatuses = {{FrameStatus::kStacked, "stacked"},
                                                  {FrameStatus::kCalibration, "calibration"},
                                                  {FrameStatus::kRejected, "rejected"},
                                                  {FrameStatus::kFailed, "failed"}};
inline const Names<PixelType> kPixelTypes = {
    {PixelType::kUint8, "uint8"},     {PixelType::kInt16, "int16"},    {PixelType::kUint16, "uint16"},
    {PixelType::kInt32, "int32"},     {PixelType::kUint32, "uint32"},  {PixelType::kInt64, "int64"},
    {PixelType::kFloat32, "float32"}, {PixelType::kFloat64, "float64"}};

// Empty for a value that has no name.
template <class Enum>
std::string_view StoredName(const Names<Enum>& names, std::type_identity_t<std::optional<Enum>> value) {
  for (const auto& [known, name] : names) {
    if (known == value) return name;
  }
  return {};
}

template <class Enum>
std::optional<Enum> ByName(const Names<Enum>& names, std::string_view text) {
  for (const auto& [value, name] : names) {
    if (name == text) return value;
  }
  return std::nullopt;
}

}  // namespace nightjar
