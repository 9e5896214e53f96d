#include "pipeline/extraction/even_grid.h"

#include <algorithm>
#include <cmath>

#include "pipeline/backend/spectrum_operation.h"
#include "pipeline/backend/table.h"

namespace nightjar::extraction {

EvenGrid::EvenGrid(const SlitGrid& grid) : grid_(&grid) {
  double shortest = INFINITY, longest = -INFINITY;
  for (int slit = 0; slit < grid.slit_count(); ++slit) {
    const SlitShape& shape = grid.rows(slit).shape;
    for (int x = std::max(shape.first_x, 0); x <= std::min(shape.last_x, grid.frame().width - 1); ++x) {
      shortest = std::min(shortest, grid.wavelengths(slit)[x + kBinMargin]);
      longest = std::max(longest, grid.wavelengths(slit)[x + kBinMargin]);
      step_ = std::max(step_, std::abs(grid.steps(slit)[x + kBinMargin]));
    }
  }
  first_wavelength_ = shortest;
  step_ = std::max(step_, (longest - shortest) / (4. * grid.frame().width));
  columns_ = step_ > 0 ? static_cast<int>(std::lround((longest - shortest) / step_)) + 1 : 1;

  std::vector<BinRange> bins(static_cast<std::size_t>(columns_) * grid.slit_count());
  std::vector<float> steps;
  for (int slit = 0; slit < grid.slit_count(); ++slit) {
    for (int bin = 0; bin < grid.bins(); ++bin) {
      steps.push_back(static_cast<float>(std::abs(grid.steps(slit)[bin])));
      const double column = std::round((grid.wavelengths(slit)[bin] - shortest) / step_);
      if (!(column >= 0 && column < columns_)) continue;
      BinRange& range = bins[static_cast<std::size_t>(slit) * columns_ + static_cast<int>(column)];
      range = {range.end == 0 ? bin : range.first, bin + 1};
    }
  }
  std::vector<int> slit_of_row(grid.frame().height);
  for (int row = 0; row < grid.frame().height; ++row) slit_of_row[row] = grid.SlitAt(row);
  slit_of_row_ = TableOf(grid.backend(), slit_of_row);
  bins_ = TableOf(grid.backend(), bins);
  steps_ = grid.backend().Table(steps.data(), {grid.bins(), grid.slit_count()});
}

Spectrum2d EvenGrid::Draw(const Cells& cells, const Object* guide, double shift, double exposure) const {
  PowerSeries<kTraceTerms> bend = guide != nullptr ? guide->place : PowerSeries<kTraceTerms>{};
  bend.terms[0] = static_cast<float>(shift);
  Backend& backend = grid_->backend();
  const Size size = {columns_, grid_->frame().height};
  Spectrum2d image{first_wavelength_, step_, backend.New<float>(size), backend.New<float>(size),
                   backend.New<Flags>(size)};
  backend.Run(DrawSpectrum2d{grid_->view(), cells.view(), bend, static_cast<float>(exposure),
                             slit_of_row_.data(), bins_.data(), steps_, image.science, image.variance,
                             image.flags});
  return image;
}

}  // namespace nightjar::extraction
