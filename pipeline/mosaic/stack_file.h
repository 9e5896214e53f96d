// A stack on the disk, ours or another program's, of which only the part being worked on is in memory.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "pipeline/fits/file.h"
#include "pipeline/instrument/header_wcs.h"
#include "pipeline/instrument/sky_images.h"
#include "pipeline/mosaic/standards.h"
#include "pipeline/products/product.h"

namespace nightjar::mosaic {

// For one thread at a time.
class StackFile {
 public:
  // The first of the file's images of the sky, or each of them. Errors name the file, here and below.
  static absl::StatusOr<StackFile> Open(const std::string& path) { return OpenAll(path).front(); }
  static std::vector<absl::StatusOr<StackFile>> OpenAll(const std::string& path);

  const std::string& path() const { return path_; }
  // Such as " (image 2)"; empty for a file's only one.
  const std::string& suffix() const { return suffix_; }
  bool is_ours() const { return is_ours_; }
  // Whether another program says, in a unit of its own, how its depth varies.
  bool has_foreign_weights() const { return has_foreign_weights_; }
  // The image's, and then the primary's.
  const Header& header() const { return header_; }
  const HeaderWcs& sky() const { return sky_; }  // ICRS
  Rect bounds() const { return bounds_; }
  int colours() const { return colours_; }  // 1 or 3
  const Standards& standards() const { return standards_; }

  // All four planes of a region, which may reach past the bounds. A pixel has a value, a variance and a
  // weight above 0, or else NaN, NaN and 0. What the file does not have follows from `noise`, which is that
  // of a pixel whose foreign weight is 1.
  absl::StatusOr<Product> Read(Rect region, int colour, double noise) const;
  // Drops the pixels of a compressed file, which Read keeps so as not to unpack them again.
  void Release() const { unpacked_.reset(); }

 private:
  using Images = std::array<RawImage, 4>;  // as in Product; without pixels where absent

  absl::StatusOr<std::shared_ptr<const Images>> Load() const;
  absl::Status Describe(const FitsFile& file, const SkyImage& planes);

  std::string path_, suffix_;
  std::array<std::optional<std::size_t>, 4> hdus_;  // of the planes, by number
  Header header_;
  HeaderWcs sky_;
  Standards standards_;
  Rect bounds_;
  int colours_ = 1;
  bool is_ours_ = false, has_foreign_weights_ = false;
  mutable std::shared_ptr<const Images> unpacked_;
};

// Four planes without data.
Product BlankTile(int width, int height);

}  // namespace nightjar::mosaic
