#include "pipeline/recipe/distortion_tables.h"

#include <algorithm>
#include <cmath>

#include "pipeline/base/status.h"
#include "pipeline/fits/file.h"
#include "pipeline/frame/pixels.h"
#include "pipeline/geometry/lookup_table.h"
#include "pipeline/geometry/polynomial_fit.h"

namespace nightjar {
namespace {

absl::StatusOr<Image<float>> ReadOffsets(SharedBytes bytes) {
  NIGHTJAR_ASSIGN_OR_RETURN(const FitsFile file, ParseFits(std::move(bytes)));
  const auto is_image = [](const Hdu& hdu) { return hdu.has_pixels(); };
  const auto hdu = std::find_if(file.hdus.begin(), file.hdus.end(), is_image);
  if (std::count_if(hdu, file.hdus.end(), is_image) != 1 || hdu->planes != 1 ||
      std::min(hdu->width, hdu->height) < 16) {
    return BadInput("it must hold one image, with an offset for each pixel of a frame");
  }
  NIGHTJAR_ASSIGN_OR_RETURN(const RawImage raw, ReadImage(*hdu));
  Image<float> offsets = ToFloat(raw);
  const double largest = std::max(offsets.width, offsets.height) / 2.0;
  for (const float offset : offsets.pixels()) {
    if (!(std::abs(offset) < largest))
      return BadInput("it holds {:g}, but must hold offsets in pixels, and not positions", offset);
  }
  return offsets;
}

}  // namespace

absl::StatusOr<FittedTables> FitDistortionTables(SharedBytes x_file, SharedBytes y_file) {
  const auto x = ReadOffsets(std::move(x_file)), y = ReadOffsets(std::move(y_file));
  NIGHTJAR_RETURN_IF_ERROR(About("the table for x", x.status()));
  NIGHTJAR_RETURN_IF_ERROR(About("the table for y", y.status()));
  if (x->width != y->width || x->height != y->height) {
    return BadInput("the table for x has {} x {} pixels, but that for y has {} x {}", x->width, x->height,
                    y->width, y->height);
  }
  const Point origin{std::floor(x->width / 2.0), std::floor(x->height / 2.0)};
  const DistortionFit fit = FitTabulatedDistortion(
      [&](Point pixel) {
        return Point{pixel.x + LookUp(*x, pixel), pixel.y + LookUp(*y, pixel)};
      },
      x->width, x->height, 256);
  const Distortion centred = Recentred(fit.distortion, origin);

  FittedTables fitted{.width = x->width, .height = x->height, .misfit = fit.misfit};
  for (int degree = 0; degree <= std::max(centred.order, 1); ++degree) {
    const double scale = std::pow(centred.unit, -degree);
    for (int term = Distortion::Term(degree, 0); term <= Distortion::Term(0, degree); ++term) {
      fitted.coefficients.x.push_back(centred.x[term] * scale + (term == Distortion::Term(1, 0)));
      fitted.coefficients.y.push_back(centred.y[term] * scale + (term == Distortion::Term(0, 1)));
    }
  }
  return fitted;
}

std::vector<std::string> DistortionTableDoubts(const Recipe& recipe, int width, int height) {
  std::vector<std::string> doubts;
  if (recipe.distortion_x.empty()) return doubts;
  if (recipe.distortion_table_misfit > kTolerableTableMisfit) {
    doubts.push_back(
        fmt::format("the distortion tables are followed only to {:.2f} px, as they have finer structure than "
                    "a polynomial "
                    "of order {}: positions may be off by that much",
                    recipe.distortion_table_misfit, Distortion::kMaxOrder));
  }
  const Numbers& size = recipe.distortion_table_size;
  if (size.size() == 2 && (size[0] != width || size[1] != height)) {
    doubts.push_back(fmt::format(
        "the distortion tables have {:g} x {:g} pixels and the frame {} x {}, so it is taken for an unbinned "
        "window at their centre: otherwise give tables of its own size",
        size[0], size[1], width, height));
  }
  return doubts;
}

}  // namespace nightjar
