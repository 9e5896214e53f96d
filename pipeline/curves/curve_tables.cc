#include "pipeline/curves/curve_tables.h"

#include <tbb/parallel_for.h>

#include <algorithm>

#include "pipeline/curves/curve_maker.h"
#include "pipeline/statistics/fitting.h"

namespace nightjar::curves {
namespace {

// Takes a table row by row, as the values of its columns in their order.
class TableFiller {
 public:
  TableFiller(std::string name, std::vector<TableColumn> columns)
      : table_{std::move(name), std::move(columns)} {}

  template <class... Cells>
  void AddRow(const Cells&... cells) {
    auto column = table_.columns.begin();
    (Append(*column++, cells), ...);
  }

  TableExtension Take() { return std::move(table_); }

 private:
  static void Append(TableColumn& column, const std::string& text) {
    std::get<std::vector<std::string>>(column.values).push_back(text);
  }
  template <class Value>
  static void Append(TableColumn& column, Value value) {
    const auto append = [&]<class Cell>(std::vector<Cell>& cells) {
      if constexpr (std::is_arithmetic_v<Cell>) cells.push_back(static_cast<Cell>(value));
    };
    std::visit(append, column.values);
  }

  TableExtension table_;
};

template <class Cell>
TableColumn Column(std::string name, std::string unit = "") {
  return {std::move(name), std::move(unit), std::vector<Cell>()};
}

class StarTables {
 public:
  StarTables(const Photometry& photometry, const StackSummary& stack, const Timing& timing)
      : photometry_(photometry),
        timing_(timing),
        to_product_(Affine::Shift(-stack.bounds.x, -stack.bounds.y)) {}

  void Add(std::size_t star, const Curve& curve) {
    const TrackedStar& tracked = photometry_.stars[star];
    const Point place = to_product_(tracked.position),
                first = photometry_.first_frame.FromStack(tracked.position);
    const std::vector<Timing::Moment> moments = timing_.MomentsOf(star);
    ++number_;
    std::vector<double> errors;
    for (std::size_t k = 0; k < curve.points.size(); ++k) {
      const CurvePoint& point = curve.points[k];
      const bool absent = (point.flags & point_flag::kAbsent) != 0;
      const ApertureSums sums = absent ? ApertureSums{kNan, kNan, kNan} : (*photometry_.frames[k].sums)[star];
      points_.AddRow(number_, k + 1, place.x, place.y, moments[k].bjd_tdb, point.relative, point.error,
                     point.flags, moments[k].airmass, sums.x, sums.y, sums.width,
                     absent ? kNan : sums.flux[curve.aperture]);
      if (point.flags == 0) errors.push_back(point.error);
    }
    const SkyPosition sky = timing_.PositionOf(star).value_or(SkyPosition{NAN, NAN});
    stars_.AddRow(number_, tracked.name, place.x, place.y, first.x, first.y, sky.ra, sky.dec, curve.level,
                  curve.radius, errors.size(), curve.scatter, Median(errors), curve.red_noise,
                  curve.contamination);
    for (const Comparison& comparison : curve.comparisons) {
      const Point other = to_product_(photometry_.stars[comparison.star].position);
      comparisons_.AddRow(number_, other.x, other.y, comparison.weight);
    }
  }

  void MoveTo(std::vector<Extension>& extensions) {
    for (TableFiller* table : {&points_, &stars_, &comparisons_}) extensions.emplace_back(table->Take());
  }

 private:
  using Integer = std::int32_t;

  const Photometry& photometry_;
  const Timing& timing_;
  const Affine to_product_;
  int number_ = 0;
  TableFiller points_{
      "CURVES",
      {Column<Integer>("STAR"), Column<Integer>("FRAME"), Column<float>("X", "pix"),
       Column<float>("Y", "pix"), Column<double>("BJD_TDB", "d"), Column<float>("RELATIVE_FLUX"),
       Column<float>("RELATIVE_FLUX_ERROR"), Column<Integer>("FLAGS"), Column<float>("AIRMASS"),
       Column<float>("FRAME_X", "pix"), Column<float>("FRAME_Y", "pix"), Column<float>("FWHM", "pix"),
       Column<float>("FLUX", "adu/s")}};
  TableFiller stars_{
      "STARS",
      {Column<Integer>("STAR"), Column<std::string>("NAME"), Column<float>("X", "pix"),
       Column<float>("Y", "pix"), Column<float>("FIRST_X", "pix"), Column<float>("FIRST_Y", "pix"),
       Column<double>("RA", "deg"), Column<double>("DEC", "deg"), Column<float>("FLUX", "adu/s"),
       Column<float>("APERTURE", "pix"), Column<Integer>("POINTS"), Column<float>("SCATTER"),
       Column<float>("ERROR"), Column<float>("RED_NOISE"), Column<float>("CONTAMINATION")}};
  TableFiller comparisons_{"COMPARISONS",
                           {Column<Integer>("STAR"), Column<float>("X", "pix"), Column<float>("Y", "pix"),
                            Column<float>("WEIGHT")}};
};

TableExtension FrameTable(const Photometry& photometry) {
  constexpr double kMjdOfUnixEpoch = 40587;
  TableFiller table("FRAMES", {Column<std::int32_t>("FRAME"), Column<std::string>("FILE"),
                               Column<double>("MJD_UTC", "d"), Column<float>("EXPTIME", "s"),
                               Column<float>("FWHM", "pix"), Column<std::int32_t>("STACKED")});
  int number = 0;
  for (const MeasuredFrame& frame : photometry.frames) {
    const double days =
        frame.middle ? absl::FDivDuration(*frame.middle - absl::UnixEpoch(), absl::Hours(24)) : NAN;
    table.AddRow(++number, frame.name, kMjdOfUnixEpoch + days, frame.exposure, frame.fwhm, frame.stacked);
  }
  return table.Take();
}

std::vector<Keyword> CurveKeywords(const Timing& timing) {
  const auto bit = [](const char* name, int flag, const char* comment) {
    return Keyword{name, std::int64_t{flag}, comment};
  };
  return {{"BARYCORR", timing.barycentric(), "F: no sky position, so BJD_TDB holds JD_TDB"},
          bit("FLABSENT", point_flag::kAbsent, "the frame does not hold the whole aperture"),
          bit("FLSATUR", point_flag::kSaturated, "saturated, or nearly"),
          bit("FLTAINT", point_flag::kTainted, "bad pixels, a cosmic ray or an afterimage"),
          bit("FLNOCOMP", point_flag::kNoComparison, "no comparison star"),
          bit("FLFAINT", point_flag::kUndetected, "the star is not detected"),
          bit("FLBLEND", point_flag::kBlended, "neighbours give most of the light")};
}

}  // namespace

CurveTables MakeCurveTables(const Photometry& photometry, const StackSummary& stack, const StackSky& sky,
                            const std::stop_token& stop) {
  const CurveMaker maker(photometry);
  const Timing timing(photometry, sky);
  StarTables tables(photometry, stack, timing);
  constexpr std::size_t kBatch = 256;
  for (std::size_t first = 0; first < photometry.stars.size() && !stop.stop_requested(); first += kBatch) {
    std::vector<std::optional<Curve>> curves(std::min(kBatch, photometry.stars.size() - first));
    tbb::parallel_for(std::size_t{0}, curves.size(), [&](std::size_t k) {
      if (photometry.stars[first + k].wanted && !stop.stop_requested()) curves[k] = maker.CurveOf(first + k);
    });
    for (std::size_t k = 0; k < curves.size(); ++k) {
      if (curves[k]) tables.Add(first + k, *curves[k]);
    }
  }
  CurveTables made{.warnings = maker.Warnings()};
  std::ranges::move(timing.Warnings(), std::back_inserter(made.warnings));
  if (std::ranges::none_of(photometry.stars, &TrackedStar::wanted))
    made.warnings.emplace_back("there is no star to give a light curve");
  tables.MoveTo(made.product.extensions);
  std::get<TableExtension>(made.product.extensions.front()).keywords = CurveKeywords(timing);
  made.product.extensions.emplace_back(FrameTable(photometry));
  return made;
}

}  // namespace nightjar::curves
