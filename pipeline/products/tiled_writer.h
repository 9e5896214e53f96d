// A product too large for memory, written a tile at a time. The file is what WriteProduct would give.
#pragma once

#include <filesystem>

#include "pipeline/fits/disk.h"
#include "pipeline/products/units.h"

namespace nightjar {

class TiledWriter {
 public:
  // `described` has the header, and no planes or extensions. `colours` is 1, or 3 for cubes.
  TiledWriter(const std::filesystem::path& path, Product described, int width, int height, int colours,
              const WriteOptions& options);

  // Without the extensions.
  std::size_t bytes() const { return end_; }

  // The four planes of `tile`, with their first pixel at (x, y). Each pixel must be written exactly once.
  void Write(const Product& tile, int x, int y, int colour);
  absl::Status Commit(std::vector<Extension> extensions);

 private:
  struct Part {
    units::Unit unit;
    std::size_t start = 0, data_bytes = 0;
    std::uint32_t sum = 0;
  };

  void WritePlane(Part& part, const RawImage& tile, int x, std::size_t row);

  PendingFile file_;
  int width_, height_, colours_;
  std::vector<Part> parts_;  // the primary, and then the planes
  std::size_t end_ = 0;
};

}  // namespace nightjar
