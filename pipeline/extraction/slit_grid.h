// The grid of cells for a set of slits. kernels/extraction_cells.h says what a cell is.
#pragma once

#include <span>
#include <vector>

#include "pipeline/backend/backend.h"
#include "pipeline/kernels/extraction_cells.h"
#include "pipeline/spectrograph/slit.h"

namespace nightjar::extraction {

// Cells less their sky. They are not written once they are made.
struct Cells {
  Plane<float> value, weight, shot, across, along;
  Plane<Flags> flags;
  float excess = 1;  // as in CellsOf

  template <template <class> class View = In>
  CellsOf<View> view() const {
    return {value, weight, shot, across, along, flags, excess};
  }
};

class SlitGrid {
 public:
  SlitGrid(Backend& backend, std::span<const Slit> slits, Size frame);

  Backend& backend() const { return *backend_; }
  const CellGrid& view() const { return view_; }
  Size frame() const { return frame_; }
  int bins() const { return view_.bins; }
  int slit_count() const { return view_.slit_count; }
  const SlitRows& rows(int slit) const { return rows_[slit]; }

  // The places between which a slit is lit and on the frame, in the middle column.
  double low(int slit) const;
  double high(int slit) const;
  double RowOf(int slit, double place) const { return rows_[slit].shape.middle(0) + place; }
  // The slit that holds a row, or -1.
  int SlitAt(double row) const;

  // At the centre of each bin. A step is negative where the wavelength falls.
  std::span<const double> wavelengths(int slit) const { return wavelengths_[slit]; }
  std::span<const double> steps(int slit) const { return steps_[slit]; }
  // The least over the slits, in pixels.
  double line_width() const { return line_width_; }

  // A plane with `rows` for each slit.
  Plane<float> PerSlit(int rows) const { return backend_->New<float>({bins(), slit_count() * rows}); }
  template <class T = float>
  Plane<T> PerCell() const {
    return backend_->New<T>(view_.size());
  }

 private:
  Backend* backend_;
  Size frame_;
  std::vector<SlitRows> rows_;
  std::vector<std::vector<double>> wavelengths_, steps_;
  double line_width_ = INFINITY;
  Plane<SlitRows> device_rows_;
  Plane<int> slit_of_band_;
  CellGrid view_;
};

}  // namespace nightjar::extraction
