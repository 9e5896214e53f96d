#include "pipeline/formats/image_file.h"

#include <algorithm>

#include "pipeline/base/bytes.h"
#include "pipeline/base/status.h"
#include "pipeline/fits/disk.h"
#include "pipeline/fits/gzip.h"
#include "pipeline/fits/text.h"
#include "pipeline/formats/xisf.h"

namespace nightjar {
namespace {

FitsLimits OfAnyLength(FitsLimits limits) {
  limits.max_bytes = std::size_t{1} << 50;
  limits.max_side = 100'000'000;  // for the planes: a part's width and height are checked when it is read
  limits.max_hdus = std::max<std::size_t>(limits.max_hdus, 16384);
  return limits;
}

// Empty for a hidden file.
std::string SuffixOf(const std::filesystem::path& path) {
  return path.filename().native().starts_with('.') ? "" : LowerCase(path.extension().native());
}

}  // namespace

absl::StatusOr<ImageFile> ParseImageFile(SharedBytes bytes, const FitsLimits& limits, bool any_length) {
  ImageFile file;
  if (IsSer(bytes.bytes)) {
    NIGHTJAR_ASSIGN_OR_RETURN(file.video, ParseSer(bytes, any_length ? OfAnyLength(limits) : limits));
    return file;
  }
  if (bytes.bytes.size() >= kCardBytes && !IsGzip(bytes.bytes) && !BeginsAsImageFile(bytes.bytes))
    return BadInput("not a FITS file, nor XISF or SER: it begins like none of them");
  if (IsXisf(bytes.bytes)) {
    NIGHTJAR_ASSIGN_OR_RETURN(bytes, XisfAsFits(bytes, limits));
  } else if (any_length && !IsGzip(bytes.bytes)) {
    NIGHTJAR_ASSIGN_OR_RETURN(file.fits, ParseFits(bytes, OfAnyLength(limits)));
    if (std::ranges::none_of(file.fits.hdus, &Hdu::compressed)) return file;
  }
  NIGHTJAR_ASSIGN_OR_RETURN(file.fits, ParseFits(std::move(bytes), limits));
  return file;
}

absl::StatusOr<FitsFile> ParseStillImages(SharedBytes bytes, const FitsLimits& limits) {
  NIGHTJAR_ASSIGN_OR_RETURN(ImageFile file, ParseImageFile(std::move(bytes), limits));
  if (file.video) return BadInput("it is a SER video, and this takes FITS or XISF");
  return std::move(file.fits);
}

bool IsPastLimit(const absl::Status& status) {
  return absl::IsInvalidArgument(status) && Contains(MessageOf(status), " the limit of ");
}

absl::Status CheckLimitsOfBeginning(SharedBytes beginning) {
  const bool xisf = IsXisf(beginning.bytes);
  absl::Status status = ParseImageFile(std::move(beginning)).status();
  // How many bytes an XISF file may promise depends on how many it has.
  if (!IsPastLimit(status) || (xisf && Contains(MessageOf(status), "promises"))) return absl::OkStatus();
  return status;
}

absl::StatusOr<std::vector<std::pair<int, RawImage>>> StoredArrays(const ImageFile& file) {
  std::vector<std::pair<int, RawImage>> arrays;
  if (file.video) {
    RawImage& image = arrays.emplace_back(0, file.video->layout.format).second;
    image.planes *= file.video->frames, image.pixels = file.video->pixels;
  }
  for (const Hdu& hdu : file.fits.hdus) {
    if (!hdu.has_pixels()) continue;
    NIGHTJAR_ASSIGN_OR_RETURN(RawImage image, ReadImage(hdu));
    arrays.emplace_back(hdu.index, std::move(image));
  }
  return arrays;
}

bool BeginsAsImageFile(std::span<const std::byte> bytes) {
  return UpperCase(AsText(bytes).substr(0, 6)) == "SIMPLE" || IsXisf(bytes) || IsSer(bytes);
}

bool IsImageFileName(const std::filesystem::path& path) {
  return IsFitsName(path) || IsOneOf(SuffixOf(path), ".xisf .ser");
}

std::optional<std::string> UnreadImageSuffix(const std::filesystem::path& path) {
  constexpr std::string_view kUnread =
      ".cr2 .cr3 .crw .nef .nrw .arw .sr2 .srf .dng .raf .orf .rw2 .rwl .pef .srw .x3f .3fr .iiq .mrw .raw "
      ".tif .tiff .png .jpg .jpeg .jp2 .jxl .bmp .gif .webp .heic .heif .avif .pgm .ppm .pnm .psd .exr "
      ".avi .mp4 .mov .mkv .wmv .mpg .mpeg .webm .adv .aav .sif .sifx .spe .dcimg .xish .sbig .st7 .st8";
  std::string suffix = SuffixOf(path);
  return IsOneOf(suffix, kUnread) ? std::optional(std::move(suffix)) : std::nullopt;
}

}  // namespace nightjar
