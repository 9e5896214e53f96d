#include "pipeline/imaging/source_list.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/catalog/catalog.h"
#include "pipeline/census/table.h"
#include "pipeline/imaging/filter_picture.h"
#include "pipeline/photometry/calibrated_header.h"

namespace nightjar {
namespace {

void AddColourFluxes(Backend& backend, const ResolvedColours& colours, const census::Census& grey,
                     const Product& product, TableExtension& table) {
  std::vector<Point> places(grey.sources.size());
  std::ranges::transform(grey.sources, places.begin(), &census::Source::position);
  for (int k = 0; k < kColours; ++k) {
    const census::Planes planes{colours[k].science, colours[k].variance, colours[k].flags, colours[k].weight};
    census::AddBand({"RGB"[k]}, census::MeasurePlaces(backend, planes, places, {.fwhm = grey.psf.fwhm}),
                    product, table);
  }
}

void NameBands(const CatalogBands& bands, const std::string& filter, Finished& measured) {
  constexpr double kFarApart = 1.5;  // in wavelength
  Product& product = measured.products.front();
  product.Set({"MAGBAND", bands.magnitude, "the catalogue's band, which MAGZERO is in"});
  if (std::isfinite(measured.summary.zero_point.colour_term))
    product.Set({"COLBAND", bands.colour, "its colour, for COLTERM"});
  // As a filter, G is green; as a catalogue's band, it is Gaia's.
  const std::optional<double> own = WavelengthOfFilter(filter),
                              listed = bands.magnitude == "G" ? 620 : WavelengthOfFilter(bands.magnitude);
  if (!own || !listed || std::abs(std::log(*own / *listed)) < std::log(kFarApart)) return;
  measured.Warn(
      fmt::format("the magnitudes are in the catalogue's band {}, which is far from the filter {}: use a "
                  "catalogue in a nearer band, or set quality.zero_point",
                  bands.magnitude, filter));
}

}  // namespace

void FrameZeroPoints::MeasureWings(Backend& backend, const Reduction& frame, const StarList& stars) {
  constexpr int kLeastStars = 5, kLargestSide = 1536;
  fwhm_ = stars.fwhm, stars_ = stars.count;
  const Size size = frame.starlight().size;
  const int width = std::min(size.width, kLargestSide), height = std::min(size.height, kLargestSide);
  const census::Planes middle =
      census::CutOut(backend, {frame.starlight(), {}, frame.planes.flags},
                     {(size.width - width) / 2, (size.height - height) / 2, width, height});
  const census::Psf psf = census::TakeCensus(backend, middle, {.fwhm = stars.fwhm}).psf;
  if (psf.stars >= kLeastStars && psf.whole_over_listed > 0) wings_ = {psf.whole_over_listed, psf.flux_error};
}

void FrameZeroPoints::Measure(const ChainContext& context, const Reduction& frame, const StarList& stars,
                              SweptFrame& record) {
  constexpr double kOtherSeeing = 0.3;  // in its logarithm
  if (!record.solution) return;
  const ZeroPoint listed = standards_.Measure(*context.catalog, *record.solution, frame.size(), stars);
  if (listed.stars == 0) return;
  if (stars.count > 2 * stars_ || std::abs(std::log(stars.fwhm / fwhm_)) > kOtherSeeing)
    MeasureWings(context.backend, frame, stars);
  NoteZeroPoint(census::WithScale(listed, wings_), record.result);
}

census::Options SourceOptions(const Recipe& recipe, double fwhm) {
  census::Options options{fwhm / recipe.output_scale, recipe.source_sigma, recipe.source_apertures};
  for (double& radius : options.apertures) radius /= recipe.output_scale;
  return options;
}

census::Census ListSources(const StarCatalog* catalog, const astrometry::Solution* solution,
                           const Stack& stack, const Stack::Planes& planes, const Notes& notes,
                           Finished& measured) {
  const Recipe& recipe = stack.recipe();
  Product& product = measured.products.front();
  StackSummary& summary = measured.summary;
  census::Census found;
  if (recipe.find_sources) {
    found =
        census::TakeCensus(stack.backend(), {planes.science, planes.variance, planes.flags, planes.weight},
                           SourceOptions(recipe, summary.fwhm));
  }
  if (solution) {
    const ZeroPoint own = census::MeasureZeroPoint(*catalog, *solution, planes.science.size, found);
    if (own.stars > 0) summary.zero_point = own;
  }
  photometry::ChooseZeroPoint(notes, recipe, summary);
  photometry::WriteZeroPoint(summary, product);
  if (catalog && summary.zero_point.stars > 0)
    NameBands(catalog->bands(), stack.first_frame().filter, measured);
  if (summary.solved && std::isnan(summary.zero_point.magnitude)) {
    measured.Warn(
        "fewer than three of the catalogue's stars are clear, unsaturated and have magnitudes, so the "
        "stack has no zero point: use a deeper catalogue, or set quality.zero_point");
  }
  if (!recipe.find_sources) return found;
  if (found.psf.stars == 0 && !found.sources.empty())
    product.history.emplace_back(
        "No star is bright enough to show the PSF, so the fluxes of SOURCES assume one.");
  TableExtension table = census::SourceTable(found, product);
  if (planes.colours) AddColourFluxes(stack.backend(), *planes.colours, found, product, table);
  product.extensions.emplace(product.extensions.begin(), std::move(table));  // the first is given as CSV
  return found;
}

}  // namespace nightjar
