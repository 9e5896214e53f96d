#include "pipeline/imaging/source_list.h"

#include <algorithm>

#include "pipeline/census/table.h"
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

void WarnOfNoZeroPoint(Finished& measured) {
  measured.summary.warnings.emplace_back(
      "fewer than three of the catalogue's stars are clear, unsaturated and have magnitudes, so the stack "
      "has "
      "no zero point: use a deeper catalogue, or set quality.zero_point");
  std::vector<std::string>& history = measured.products.front().history;
  history.insert(history.begin(), "warning: " + measured.summary.warnings.back());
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
  if (summary.solved && std::isnan(summary.zero_point.magnitude)) WarnOfNoZeroPoint(measured);
  if (!recipe.find_sources) return found;
  TableExtension table = census::SourceTable(found, product);
  if (planes.colours) AddColourFluxes(stack.backend(), *planes.colours, found, product, table);
  product.extensions.emplace_back(std::move(table));
  return found;
}

}  // namespace nightjar
