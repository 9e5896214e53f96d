#include "client/cli/solving/image_file.h"

#include <algorithm>

#include "pipeline/astrometry/image_stars.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/formats/image_file.h"
#include "pipeline/instrument/reader.h"
#include "pipeline/products/header_builder.h"
#include "pipeline/products/writer.h"

namespace nightjar::cli {
namespace {

absl::StatusOr<ImageToSolve> ReadChosenHdu(SharedBytes bytes, std::optional<int> index) {
  NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile file, ParseStillImages(std::move(bytes)));
  const auto hdu = std::ranges::find_if(
      file.hdus, [&](const Hdu& one) { return one.has_pixels() && one.index == index.value_or(one.index); });
  if (hdu == file.hdus.end())
    return index ? BadInput("its HDU {} is no image", *index) : BadInput("it has no image");
  if (std::min(hdu->width, hdu->height) < 16)
    return BadInput("it is {} x {} pixels, too small to solve", hdu->width, hdu->height);
  NIGHTJAR_ASSIGN_OR_RETURN(RawImage stored, ReadImage(*hdu));
  ImageToSolve image{std::move(stored),
                     hdu->index == 0 ? hdu->header : hdu->header.Inheriting(file.hdus[0].header)};
  image.grey = astrometry::MeanOfPlanes(image.stored);

  // A header that would keep a frame from being reduced only leaves this one without hints.
  std::vector<std::string> cards = image.header.Cards();
  std::erase_if(cards, [](const std::string& card) { return card.starts_with(kProductKeyword); });
  if (const auto frame = ReadFrame(AsRawImage(image.grey), cards, "", {.type = FrameType::kScience});
      frame.ok()) {
    image.hint = astrometry::HintOf(frame->info), image.year = astrometry::YearOf(frame->info);
    if (!frame->info.bayer_pattern.empty() && image.stored.planes == 1)
      image.grey = astrometry::WithoutBayerPattern(image.grey);
  }
  return image;
}

}  // namespace

absl::StatusOr<ImageToSolve> ReadImageToSolve(const std::string& path, std::optional<int> hdu) {
  NIGHTJAR_ASSIGN_OR_RETURN(SharedBytes bytes, MapFile(path));
  absl::StatusOr<ImageToSolve> image = ReadChosenHdu(std::move(bytes), hdu);
  if (!image.ok()) return About(path, image.status());
  return image;
}

}  // namespace nightjar::cli
