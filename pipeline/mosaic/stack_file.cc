#include "pipeline/mosaic/stack_file.h"

#include <tbb/parallel_for.h>

#include <algorithm>

#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/text.h"
#include "pipeline/frame/blanks.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/frame/stored_type.h"
#include "pipeline/geometry/icrs.h"
#include "pipeline/mosaic/tiles.h"
#include "pipeline/products/header_builder.h"
#include "pipeline/stacking/accumulator.h"

namespace nightjar::mosaic {
namespace {

enum StackPlane : std::uint8_t { kScience, kVariance, kFlags, kWeight };

// A plain file is mapped and never whole in memory, so it may be a mosaic itself.
absl::StatusOr<FitsFile> ParseStack(const SharedBytes& bytes) {
  FitsLimits limits;
  if (bytes.bytes.size() > limits.max_bytes)
    limits.max_bytes = bytes.bytes.size(), limits.max_pixels = limits.max_side * limits.max_side;
  return ParseFits(bytes, limits);
}

// A weight that followed each star's own noise would favour whichever image has it fainter. So this is a
// median of five pixels, so many apart.
constexpr int kSkyVarianceStep = 12;
float SkyVarianceAt(const Image<float>& row, int x) {
  std::array<float, 5> near;
  for (int k = 0; k < 5; ++k) {
    const float variance = row(std::clamp(x + (k - 2) * kSkyVarianceStep, 0, row.width - 1), 0);
    near[k] = variance > 0 ? variance : row(x, 0);
  }
  std::ranges::nth_element(near, near.begin() + 2);
  return near[2];
}

// Empty for an absent image.
Image<float> RowOf(RawImage image, int colour, int x, int y, int width) {
  if (image.pixels.bytes.empty()) return {};
  const std::size_t bytes = BytesPerPixel(image.type),
                    first = (static_cast<std::size_t>(colour) * image.height + y) * image.width + x;
  image.pixels = image.pixels.Slice(first * bytes, width * bytes);
  image.width = width, image.height = image.planes = 1;
  return ToFloat(image);
}

}  // namespace

Product BlankTile(int width, int height) {
  Product tile{{width, height}, {width, height}, {width, height}, {width, height}};
  std::ranges::fill(tile.science.pixels(), kNan);
  std::ranges::fill(tile.variance.pixels(), kNan);
  std::ranges::fill(tile.flags.pixels(), flag::kNoData);
  return tile;
}

std::vector<absl::StatusOr<StackFile>> StackFile::OpenAll(const std::string& path) {
  const absl::StatusOr<SharedBytes> bytes = MapFile(path);
  if (!bytes.ok()) return {bytes.status()};
  const absl::StatusOr<FitsFile> file = ParseStack(*bytes);
  if (!file.ok()) return {About(ToUtf8(path), file.status())};
  const std::vector<SkyImage> images = SkyImagesIn(*file);
  if (images.empty()) return {About(ToUtf8(path), BadInput("it has no image"))};
  std::vector<absl::StatusOr<StackFile>> stacks;
  for (const SkyImage& image : images) {
    StackFile stack;
    stack.path_ = path;
    if (images.size() > 1) stack.suffix_ = fmt::format(" (image {})", stacks.size() + 1);
    if (const absl::Status described = stack.Describe(*file, image); described.ok()) {
      stacks.emplace_back(std::move(stack));
    } else {
      stacks.emplace_back(About(ToUtf8(path) + stack.suffix_, described));
    }
  }
  return stacks;
}

absl::Status StackFile::Describe(const FitsFile& file, const SkyImage& planes) {
  constexpr int kLeastSide = 16;
  const Hdu* image = planes.science;
  const auto number = [](const Hdu* hdu) {
    return hdu ? std::optional<std::size_t>(hdu->index) : std::nullopt;
  };
  hdus_ = {number(image), number(planes.variance), number(planes.flags), number(planes.weight)};
  if (image->planes != 1 && image->planes != 3)
    return BadInput("a stack is one image or three colours, and this has {} planes", image->planes);
  if (std::min(image->width, image->height) < kLeastSide)
    return BadInput("it is {} x {} pixels, too small for a mosaic", image->width, image->height);
  // A copy, so that the file does not stay mapped.
  header_ = Header::FromCards(image->header.Inheriting(file.hdus[0].header).Cards());
  if (header_.Has("BSOFTEN"))
    return BadInput("its pixels are on an asinh scale (BSOFTEN), and must be linear");
  bounds_ = {0, 0, image->width, image->height}, colours_ = image->planes;
  is_ours_ = header_.Logical(kProductKeyword) == true;
  has_foreign_weights_ = !is_ours_ && (planes.weight || planes.variance);
  if (is_ours_) standards_ = ReadStandards(file);
  NIGHTJAR_ASSIGN_OR_RETURN(sky_, ReadHeaderWcs(header_, {}, image->width, image->height, &file));
  if (sky_.wcs) sky_.wcs = InIcrs(*sky_.wcs);
  return absl::OkStatus();
}

// A plain file is mapped anew for each region, since the pages that were read count as memory until it is
// not.
absl::StatusOr<std::shared_ptr<const StackFile::Images>> StackFile::Load() const {
  if (unpacked_) return unpacked_;
  NIGHTJAR_ASSIGN_OR_RETURN(const SharedBytes bytes, MapFile(path_));
  NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile file, ParseStack(bytes));
  std::array<const Hdu*, 4> planes = {};
  for (std::size_t k = 0; k < planes.size(); ++k) {
    if (!hdus_[k]) continue;
    const Hdu* hdu = planes[k] = *hdus_[k] < file.hdus.size() ? &file.hdus[*hdus_[k]] : nullptr;
    if (!hdu || !hdu->has_pixels() || Rect{0, 0, hdu->width, hdu->height} != bounds_ ||
        hdu->planes != colours_)
      return BadInput("it has changed since it was opened");
  }
  auto images = std::make_shared<Images>();
  for (std::size_t k = 0; k < planes.size(); ++k) {
    if (!planes[k] || (k == kFlags && !is_ours_)) continue;  // the bits of other programs mean other things
    NIGHTJAR_ASSIGN_OR_RETURN((*images)[k], ReadImage(*planes[k]));
  }
  if (planes[kScience]->compressed || file.hdus[0].whole.bytes.data() != bytes.bytes.data())
    unpacked_ = images;
  return images;
}

absl::StatusOr<Product> StackFile::Read(Rect region, int colour, double noise) const {
  Product tile = BlankTile(region.width, region.height);
  const Rect part = Intersection(region, bounds_);
  if (part.empty()) return tile;
  const absl::StatusOr<std::shared_ptr<const Images>> images = Load();
  if (!images.ok()) return About(ToUtf8(path_), images.status());
  const auto saturation =
      static_cast<float>(is_ours_ ? INFINITY : header_.Number("SATURATE").value_or(INFINITY));
  // Wider, so that no pixel depends on where the region cuts its row.
  const Rect wide = Intersection(Grown(part, std::max(kLeastBlankRun, 2 * kSkyVarianceStep)), bounds_);
  tbb::parallel_for(part.y, part.top(), [&](int y) {
    const auto row = [&](StackPlane plane) {
      return RowOf((**images)[plane], colour, wide.x, y, wide.width);
    };
    const Image<float> science = row(kScience), variance = row(kVariance), flags = row(kFlags),
                       weight = row(kWeight);
    const double unit = is_ours_ && !weight.empty() ? 1 : 1 / (noise * noise);  // of the file's weights
    if (!is_ours_ && weight.empty()) UndefineBlanks(science.pixels());
    for (int x = part.x; x < part.right(); ++x) {
      const int k = x - wide.x, u = x - region.x, v = y - region.y;
      const float stated = weight.empty() ? 1 : weight(k, 0);
      const double sky_variance = has_foreign_weights_ && weight.empty() ? SkyVarianceAt(variance, k) : 0;
      const double own_weight = (sky_variance > 0 ? 1 / sky_variance : stated) * unit;
      const float own_variance = variance.empty() ? static_cast<float>(1 / own_weight) : variance(k, 0);
      const auto raised = static_cast<Flags>(flags.empty() ? 0 : Clamp(Or(flags(k, 0), 0), 0.F, 65535.F));
      if (std::isnan(science(k, 0)) || !(stated > 0 && own_variance >= 0)) {
        tile.flags(u, v) |= raised & flag::kUnusable;
        continue;
      }
      tile.science(u, v) = science(k, 0), tile.variance(u, v) = own_variance;
      tile.flags(u, v) = raised | (science(k, 0) >= saturation ? flag::kSaturated : 0);
      tile.weight(u, v) = static_cast<float>(own_weight);
    }
  });
  return tile;
}

}  // namespace nightjar::mosaic
