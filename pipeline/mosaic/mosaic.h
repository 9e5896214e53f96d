// From stacks on the disk to one image on the disk. Memory holds a few tiles, whatever the mosaic's size.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "pipeline/fits/disk.h"
#include "pipeline/mosaic/samples.h"
#include "pipeline/results/results.h"

namespace nightjar::mosaic {

// The pieces of one filter that adjoin or overlap, or are detectors of one pointing, wherever they show more
// than one field. It needs only their headers.
std::vector<std::vector<Piece>> GroupPieces(std::vector<Piece> pieces);

// Examines and places them. Those that cannot join are taken out, and the reasons given.
absl::StatusOr<std::vector<std::string>> Arrange(Backend& backend, std::vector<Piece>& pieces,
                                                 const Progress& progress);

struct Mosaic {
  Rect bounds;  // from (0, 0)
  int resampled = 0, sources = 0;
  ZeroPoint zero_point;
  std::vector<double> scales;  // of the pieces
  std::vector<std::string> warnings;
  Image<float> preview;  // binned
};

struct GatherOptions {
  WriteOptions write;
  std::vector<std::string> warnings;  // for the header, such as of pieces that were left out
  Progress progress = [] { return absl::OkStatus(); };
};

// Of pieces that have been arranged.
absl::StatusOr<Mosaic> Gather(Backend& backend, std::span<const Piece> pieces,
                              const std::filesystem::path& path, const GatherOptions& options = {});

}  // namespace nightjar::mosaic
