#include "pipeline/difference/extensions.h"

#include <algorithm>

#include "pipeline/difference/planes.h"
#include "pipeline/geometry/measures.h"
#include "pipeline/products/wcs_keywords.h"
#include "pipeline/products/writer.h"
#include "pipeline/results/columns.h"
#include "pipeline/stacking/product_header.h"
#include "pipeline/statistics/binning.h"

namespace nightjar::difference {
namespace {

// The columns that all three tables begin with.
TableExtension PointsTable(std::string name, const std::vector<Candidate>& rows, const SkyGrid& grid,
                           double zero_point) {
  using Row = const Candidate&;
  const auto if_detected = [&](Row row, double value) {
    return std::abs(row.flux.snr()) >= Flux::kDetected && !std::isnan(zero_point) ? value : NAN;
  };
  TableExtension table{std::move(name)};
  AddColumn<double>(table, "X", "pixel", rows, [](Row row) { return row.position.x; });
  AddColumn<double>(table, "Y", "pixel", rows, [](Row row) { return row.position.y; });
  AddColumn<double>(table, "RA", "deg", rows, [&](Row row) { return grid.ToSky(row.position).ra; });
  AddColumn<double>(table, "DEC", "deg", rows, [&](Row row) { return grid.ToSky(row.position).dec; });
  AddColumn<float>(table, "FLUX", "adu/s", rows, [](Row row) { return row.flux.value; });
  AddColumn<float>(table, "FLUX_ERROR", "adu/s", rows, [](Row row) { return row.flux.error; });
  AddColumn<float>(table, "SNR", "", rows, [](Row row) { return row.flux.snr(); });
  AddColumn<float>(table, "MAG", "mag", rows, [&](Row row) {
    return if_detected(row, MagnitudeOf(std::abs(row.flux.value), zero_point));
  });
  AddColumn<float>(table, "MAG_ERROR", "mag", rows,
                   [&](Row row) { return if_detected(row, 1.0857 / std::abs(row.flux.snr())); });
  return table;
}

void AddFlagColumns(const std::vector<Candidate>& rows, TableExtension& table) {
  AddColumn<std::int32_t>(table, "IN_STACK", "", rows,
                          [](const Candidate& row) { return !row.only_in_frames; });
  AddColumn<std::int32_t>(table, "SATURATED", "", rows, &Candidate::saturated);
}

TableExtension CandidatesTable(const std::vector<Candidate>& rows, const SkyGrid& grid, double zero_point) {
  using Row = const Candidate&;
  const Affine& to_plane = grid.wcs.to_plane;
  TableExtension table = PointsTable("CANDIDATES", rows, grid, zero_point);
  AddColumn<float>(table, "TEMPLATE_FLUX", "adu/s", rows, &Candidate::template_flux);
  AddColumn<std::int32_t>(table, "FRAMES", "", rows, &Candidate::frames);
  AddFlagColumns(rows, table);
  AddColumn<std::int32_t>(table, "MOVING", "", rows, &Candidate::moving);
  AddColumn<float>(table, "RATE_EAST", "arcsec/h", rows,
                   [&](Row row) { return 3600 * (to_plane.xx * row.motion.x + to_plane.xy * row.motion.y); });
  AddColumn<float>(table, "RATE_NORTH", "arcsec/h", rows,
                   [&](Row row) { return 3600 * (to_plane.yx * row.motion.x + to_plane.yy * row.motion.y); });
  return table;
}

// Where the stack has rejected a source, the flux is that of its candidate.
std::vector<Candidate> ForcedRows(Backend& backend, const Subtraction& subtraction,
                                  std::span<const Point> places, std::span<const Candidate> candidates) {
  const std::vector<Flux> fluxes = MeasureAt(backend, subtraction, places);
  Patches<Flags> flags = Cutter(backend, places, 0).Cut(subtraction.science.planes.flags);
  std::vector<Candidate> rows;
  for (std::size_t k = 0; k < places.size(); ++k) {
    const auto rejected = std::ranges::find_if(candidates, [&](const Candidate& one) {
      return one.only_in_frames && !one.moving &&
             Distance(one.position, places[k]) < subtraction.match.fwhm();
    });
    const bool in_stack = rejected == candidates.end();
    rows.push_back({.position = places[k],
                    .flux = in_stack ? fluxes[k] : rejected->flux,
                    .saturated = (flags[k](0, 0) & flag::kSaturated) != 0,
                    .only_in_frames = !in_stack});
  }
  return rows;
}

TableExtension ForcedTable(Backend& backend, const Subtraction& subtraction,
                           std::span<const NamedPlace> marks, std::span<const Candidate> candidates,
                           double zero_point) {
  std::vector<Point> places;
  std::vector<std::string> names;
  for (const NamedPlace& mark : marks) places.push_back(mark.position), names.push_back(mark.name);
  const std::vector<Candidate> rows = ForcedRows(backend, subtraction, places, candidates);
  const auto limit = [](const Candidate& row) {
    return std::abs(row.flux.snr()) < Flux::kDetected ? row.flux.upper_limit() : NAN;
  };
  TableExtension table = PointsTable("FORCED", rows, subtraction.science.grid, zero_point);
  table.columns.insert(table.columns.begin(), {"NAME", "", std::move(names)});
  AddColumn<float>(table, "FLUX_LIMIT", "adu/s", rows, limit);
  AddColumn<float>(table, "MAG_LIMIT", "mag", rows,
                   [&](const Candidate& row) { return MagnitudeOf(limit(row), zero_point); });
  AddFlagColumns(rows, table);
  return table;
}

// Three planes for each candidate.
ImageExtension CutoutCube(const std::vector<Candidate>& rows) {
  const int side = rows.front().cutouts.science.width, planes = 3 * static_cast<int>(rows.size());
  const Image<float> all(side, side * planes);
  auto out = all.pixels().begin();
  for (const Candidate& row : rows) {
    for (const Image<float>* picture : {&row.cutouts.science, &row.cutouts.matched, &row.cutouts.difference})
      out = std::ranges::copy(picture->pixels(), out).out;
  }
  RawImage cube = AsRawImage(all);
  cube.height = side, cube.planes = planes;
  return {
      "CUTOUTS", std::move(cube), {{"BUNIT", "adu/s", "tonight, template and difference of each candidate"}}};
}

std::vector<Keyword> MatchKeywords(const Subtraction& subtraction, const std::string& template_name,
                                   double zero_point) {
  const Match& match = subtraction.match;
  std::vector<Keyword> keywords = {
      {"BUNIT", "adu/s", "tonight less the template"},
      {"TEMPLATE", template_name, ""},
      {"BLURRED", match.blurred_science ? "science" : "template", "the sharper image, which was convolved"},
      {"KSTARS", std::int64_t{match.stars}, "stars in the kernel's fit"},
      {"KORDER", std::int64_t{match.order}, "of the kernel's variation over the field"}};
  AddNumbers(keywords, {{"TMPSHIFT", subtraction.reference.shift, "[px] between the two WCS, by the stars"},
                        {"FWHM", match.fwhm(), "[px] of the Gaussian that fits a star best"},
                        {"FLUXSCAT", match.flux_scatter, "share of a steady star's light that stays"},
                        {"SHAPSCAT", match.shape_scatter, "share that stays at its peak, by its shape"},
                        {"POSSCAT", match.position_scatter, "[px] astrometric error on each axis"},
                        {"DEPTH", match.depth, "[ADU/s] point source at 5 sigma"},
                        {"DEPTHMAG", MagnitudeOf(match.depth, zero_point), "[mag] point source at 5 sigma"}});
  return keywords;
}

}  // namespace

void AddToProduct(Backend& backend, const Subtraction& subtraction, const std::string& template_name,
                  std::span<const Candidate> candidates, std::span<const NamedPlace> marks,
                  Product& product) {
  const double zero_point = product.NumberOf("MAGZERO");
  const SkyGrid& grid = subtraction.science.grid;
  const auto add_plane = [&](const char* name, const Plane<float>& plane, std::vector<Keyword> keywords) {
    std::ranges::move(WcsKeywords(grid.wcs, grid.distortion.get()), std::back_inserter(keywords));
    product.extensions.emplace_back(
        ImageExtension{name, AsRawImage(Fetch(backend, plane)), std::move(keywords)});
  };
  add_plane("DIFFERENCE", subtraction.difference, MatchKeywords(subtraction, template_name, zero_point));
  add_plane("SCORE", subtraction.score, {});

  std::vector<Candidate> kept, weeded;
  for (const Candidate& candidate : candidates)
    (candidate.weed == Weed::kNone ? kept : weeded).push_back(candidate);
  product.extensions.emplace_back(CandidatesTable(kept, grid, zero_point));
  if (!kept.empty()) product.extensions.emplace_back(CutoutCube(kept));
  TableExtension table = PointsTable("WEEDED", weeded, grid, zero_point);
  AddColumn<std::string>(table, "REASON", "", weeded, [](const Candidate& row) { return NameOf(row.weed); });
  product.extensions.emplace_back(std::move(table));
  if (!marks.empty())
    product.extensions.emplace_back(ForcedTable(backend, subtraction, marks, kept, zero_point));
}

}  // namespace nightjar::difference
