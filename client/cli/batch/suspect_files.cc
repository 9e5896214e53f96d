#include "client/cli/batch/suspect_files.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/formats/image_file.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/instrument/grouping.h"

namespace nightjar::cli {
namespace {

using Shape = std::tuple<std::string, int, int>;

Shape ShapeOf(const FrameInfo& frame) {
  return {frame.detector, frame.width, frame.height};
}

struct Census {
  std::map<Shape, int> all, science;
  std::vector<const FrameInfo*> science_frames;
};

// Whether only its size parts a frame from a science frame. With another binning or window it is meant.
bool DiffersOnlyInSize(FrameInfo frame, const FrameInfo& science) {
  if (frame.type != FrameType::kScience) {
    frame.target = science.target, frame.filter = science.filter;
    frame.possible_filter = science.possible_filter;
  }
  frame.width = science.width, frame.height = science.height;
  return Belongs(science, science, frame, {});
}

// Empty when the size may be right.
std::string SizeFault(const InputFile& file, const Census& census) {
  const FrameInfo& frame = file.frames[0];
  const bool named =
      file.type && frame.type != FrameType::kScience && !census.science.contains(ShapeOf(frame));
  if (!named && census.all.at(ShapeOf(frame)) > 1) return "";
  for (const FrameInfo* other : census.science_frames) {
    if (other->detector != frame.detector || ShapeOf(*other) == ShapeOf(frame)) continue;
    if (named || (census.science.at(ShapeOf(*other)) > 1 && DiffersOnlyInSize(frame, *other))) {
      return fmt::format("it has the wrong size: {} x {} pixels, where the science frames have {} x {}",
                         frame.width, frame.height, other->width, other->height);
    }
  }
  return "";
}

// Of the values, which are the same whether the file is plain, gzipped or tile-compressed without loss.
// A long series is known by its length and a share of its planes.
absl::StatusOr<XXH64_hash_t> HashOfPixels(const std::string& path) {
  NIGHTJAR_ASSIGN_OR_RETURN(SharedBytes bytes, MapFile(path));
  NIGHTJAR_ASSIGN_OR_RETURN(const ImageFile file, ParseImageFile(std::move(bytes), {}, /*any_length=*/true));
  NIGHTJAR_ASSIGN_OR_RETURN(const auto arrays, StoredArrays(file));
  XXH64_hash_t hash = 0;
  for (const auto& [hdu, image] : arrays) {
    hash += image.planes;
    for (int plane = 0; plane < image.planes; plane += image.planes / 64 + 1) {
      const Image<float> values = ToFloat(image, plane);
      hash = XXH3_64bits_withSeed(values.pixels().data(), values.pixels().size_bytes(), hash);
    }
  }
  return hash;
}

std::string CopyReason(const InputFile& copy, const InputFile& original) {
  const FrameInfo &ours = copy.frames[0], &theirs = original.frames[0];
  const auto corner = [](const FrameInfo& frame) {
    const SkyPosition place = frame.wcs ? frame.wcs->ToSky({0, 0}) : SkyPosition{};
    return std::pair(place.ra, place.dec);
  };
  const bool agree = ours.exposure == theirs.exposure && corner(ours) == corner(theirs);
  return fmt::format(
      "it is a copy of {}{}", original.path,
      agree ? "" : ", but with another exposure or WCS: if this one is right, leave that one out");
}

// Pixels are read only where the headers tell of the same exposure.
void FindCopies(const std::vector<InputFile>& files, SuspectFiles& suspects) {
  using Exposure = std::tuple<Shape, FrameType, absl::Time, std::string, std::string>;
  std::map<Exposure, std::vector<const InputFile*>> alike;
  for (const InputFile& file : files) {
    if (file.frames.empty()) continue;
    const FrameInfo& frame = file.frames[0];
    if (frame.start)
      alike[{ShapeOf(frame), frame.type, *frame.start, frame.target, frame.filter}].push_back(&file);
  }
  for (auto& [exposure, group] : alike) {
    if (group.size() < 2) continue;
    // Whichever order they were named in, the same one is the original.
    std::sort(group.begin(), group.end(), [](const auto* a, const auto* b) { return a->path < b->path; });
    std::map<XXH64_hash_t, const InputFile*> originals;
    for (const InputFile* file : group) {
      const absl::StatusOr<XXH64_hash_t> hash = HashOfPixels(file->path);
      if (!hash.ok()) continue;  // it fails when it is sent
      const auto [original, is_new] = originals.try_emplace(*hash, file);
      if (!is_new) suspects[file->path] = {.is_copy = true, .reason = CopyReason(*file, *original->second)};
    }
  }
}

void FindWrongSizes(const std::vector<InputFile>& files, SuspectFiles& suspects) {
  Census census;
  for (const InputFile& file : files) {
    if (suspects.contains(file.path)) continue;
    for (std::size_t k = 0; k < file.frames.size(); ++k) {
      const FrameInfo& frame = file.frames[k];
      census.all[ShapeOf(frame)] += file.exposures(k);
      if (frame.type == FrameType::kScience)
        census.science[ShapeOf(frame)] += file.exposures(k), census.science_frames.push_back(&frame);
    }
  }
  for (const InputFile& file : files) {
    if (file.frames.size() != 1 || file.is_template() || suspects.contains(file.path)) continue;
    if (std::string fault = SizeFault(file, census); !fault.empty())
      suspects[file.path] = {.reason = std::move(fault)};
  }
}

}  // namespace

SuspectFiles FindSuspectFiles(const std::vector<InputFile>& files) {
  SuspectFiles suspects;
  FindCopies(files, suspects);
  FindWrongSizes(files, suspects);
  return suspects;
}

}  // namespace nightjar::cli
