#include "pipeline/spectra/products.h"

#include <algorithm>

#include "pipeline/astrometry/solution.h"
#include "pipeline/frame/names.h"
#include "pipeline/frame/spectrograph_setup.h"
#include "pipeline/geometry/barycentre.h"
#include "pipeline/products/writer.h"
#include "pipeline/spectra/airmass.h"
#include "pipeline/spectra/names.h"
#include "pipeline/spectra/standard_star.h"
#include "pipeline/spectra/tables.h"
#include "pipeline/stacking/product_header.h"

namespace nightjar::spectra {
namespace {

// km/s at mid-exposure; NaN without a time or a pointing.
double BarycentricCorrection(const FrameInfo& frame) {
  if (!frame.start || !frame.pointing) return NAN;
  return BarycentricVelocity(*frame.middle(), *astrometry::PointingOf(frame), frame.site);
}

// NaN without a time.
double MiddleMjd(const FrameInfo& frame) {
  return frame.start ? ModifiedJulianDate(*frame.middle()) : NAN;
}

// What a frame and a sum of frames have in common.
Product BeginProduct(const Recipe& recipe, const SlitSolution& solution, const FrameInfo& frame,
                     const CalibrationSet& masters, const std::vector<std::string>& warnings) {
  Product product;
  product.keywords = CommonKeywords(recipe, frame, masters.keywords);
  std::erase_if(product.keywords, [](const Keyword& keyword) { return keyword.name == "BUNIT"; });
  for (const Keyword& keyword : solution.keywords) product.Set(keyword);
  const SpectrographSetup& setup = SpectrographOf(frame);
  if (!setup.disperser.empty()) product.Set({"GRATING", setup.disperser, ""});
  if (!setup.slit.empty()) product.Set({"SLITNAME", setup.slit, ""});
  product.Set({"AIRORVAC", std::string("vacuum"), "of all wavelengths"});
  product.Set({"RAWAXIS", std::int64_t{solution.orientation.transposed ? 2 : 1},
               "of the dispersion in the raw frames"});
  product.history = History(recipe, masters.history, warnings);
  product.history.insert(product.history.end(), solution.history.begin(), solution.history.end());
  return product;
}

void AddVelocity(double velocity, Product& product) {
  AddNumbers(product.keywords, {{"BARYCORR", velocity, "[km/s] not applied: multiply by 1 + v/c"}});
}

Product BeginSum(const ProductSource& source, const StackSummary& summary) {
  const Observation& observation = source.observation;
  const FrameInfo& first = observation.first;
  Product product = BeginProduct(source.context.recipe, *observation.solution, first, *observation.masters,
                                 summary.warnings);
  double velocity = 0, middle = 0;
  for (std::size_t k = 0; k < source.frames.size(); ++k) {
    const FrameInfo& frame = source.frames[k].info;
    const FrameResult& result = source.results[k];
    const bool used = result.status == FrameStatus::kStacked;
    if (used) {
      const double share = result.weight / observation.totals.weight;
      velocity += share * BarycentricCorrection(frame), middle += share * MiddleMjd(frame);
    }
    product.history.push_back(used ? "frame: " + frame.name
                                   : fmt::format("left out: {}: {}", frame.name, result.reason));
  }
  if (first.start) product.Set({"DATE-OBS", IsoTime(*first.start), "[UTC] start of the first frame"});
  product.Set({"NCOMBINE", std::int64_t{summary.frames}, "frames combined"});
  product.Set({"NPAIRED", std::int64_t{observation.totals.paired}, "frames less their partner in a nod"});
  product.Set(
      {"FLEXCOR", std::int64_t{observation.totals.with_flexure}, "frames shifted to fit their sky lines"});
  const SkyPosition pointing = astrometry::PointingOf(first).value_or(SkyPosition{NAN, NAN});
  AddNumbers(product.keywords,
             {{"EXPTIME", summary.exposure, "[s] of all frames"},
              {"MJD-AVG", middle, "[d] UTC, the weighted middle of the frames"},
              {"AIRMASS", MeanAirmass(source.frames, source.results), "the weighted mean"},
              {"RA", pointing.ra, "[deg] of the telescope, ICRS"},
              {"DEC", pointing.dec, "[deg] of the telescope, ICRS"},
              {"WAVE0", observation.grid.first_wavelength, "[Angstrom] column 0 of the 2-D spectrum"},
              {"WAVESTEP", observation.grid.step, "[Angstrom] between its columns"},
              {"SLITPOS0", 1.0 * summary.bounds.y, "[px] the slit position of its row 0"}});
  AddVelocity(velocity, product);
  return product;
}

// As extensions, so that the WCS stands only beside pixels.
void AddPlanes(Backend& backend, const extraction::Spectrum2d& image, const Orientation& orientation,
               Product& product) {
  const Product planes = DownloadPlanes(backend, {image.science, image.variance, image.flags}, {});
  const auto add = [&](const char* name, RawImage pixels, std::string unit) {
    product.extensions.emplace_back(
        ImageExtension{name,
                       std::move(pixels),
                       {{"BUNIT", std::move(unit), ""},
                        {"CTYPE1", std::string("WAVE"), "in vacuum"},
                        {"CUNIT1", std::string("Angstrom"), ""},
                        {"CRPIX1", 1.0, ""},
                        {"CRVAL1", image.first_wavelength, ""},
                        {"CDELT1", image.step, ""},
                        {"CTYPE2", std::string("SLITPOS"), "raw pixels along the slit"},
                        {"CUNIT2", std::string("pixel"), ""},
                        {"CRPIX2", 1.0, ""},
                        {"CRVAL2", 1.0 * orientation.first_across(), ""},
                        {"CDELT2", 1.0, ""},
                        {"SPECSYS", std::string("TOPOCENT"), "as seen at the telescope"},
                        {"DISPAXIS", std::int64_t{1}, ""}}});
  };
  add("SCI", AsRawImage(planes.science), "count s-1 Angstrom-1");
  add("VAR", AsRawImage(planes.variance), "count2 s-2 Angstrom-2");
  add("DQ", AsRawImage(planes.flags), "");
  std::ranges::copy(FlagLegend(),
                    std::back_inserter(std::get<ImageExtension>(product.extensions.back()).keywords));
}

response::Calibrated CalibrateObject(const ProductSource& source, const response::Response& response,
                                     const extraction::ObjectSpectrum& object) {
  response::Calibrated calibrated =
      response::Calibrate(response, CountsOf(object, MeanAirmass(source.frames, source.results)));
  const double middle = object.wavelength[object.wavelength.size() / 2];
  const double factor = ToMeanAirmass(source.frames, source.results, middle);
  for (std::size_t k = 0; k < calibrated.flux.size(); ++k)
    calibrated.flux[k] *= factor, calibrated.flux_error[k] *= factor;
  return calibrated;
}

}  // namespace

Product SpectrumProduct(const ProductSource& source, StackSummary& summary) {
  const Observation& observation = source.observation;
  const StandardStar* star =
      observation.standard && observation.standard->response ? observation.standard.get() : nullptr;
  std::vector<TableExtension> tables;
  for (const extraction::ObjectSpectrum* object : observation.Objects()) {
    const response::Calibrated calibrated =
        star ? CalibrateObject(source, *star->response, *object) : response::Calibrated();
    // Those of the other objects would say the same with other figures.
    if (tables.empty())
      summary.warnings.insert(summary.warnings.end(), calibrated.warnings.begin(), calibrated.warnings.end());
    tables.push_back(SpectrumTable(observation, *object, calibrated));
  }
  if (!observation.first.start || !observation.first.pointing)
    summary.warnings.emplace_back("the header gives no time or no pointing, so BARYCORR is left out");
  Product product = BeginSum(source, summary);
  product.name = kSpectrumProduct;
  product.Set({"STANDARD", star ? star->target : "none", "for flux and telluric bands"});
  if (star) product.history.insert(product.history.end(), star->history.begin(), star->history.end());
  const auto velocity = std::ranges::find(product.keywords, "BARYCORR", &Keyword::name);
  for (std::size_t k = 0; k < tables.size(); ++k) {
    tables[k].keywords.push_back({"EXTVER", static_cast<std::int64_t>(k + 1), ""});
    if (velocity != product.keywords.end()) tables[k].keywords.push_back(*velocity);
    product.extensions.emplace_back(std::move(tables[k]));
  }
  return product;
}

Product ImageProduct(const ProductSource& source, const StackSummary& summary) {
  Product product = BeginSum(source, summary);
  product.name = kImageProduct;
  AddPlanes(source.context.backend, source.observation.stack.Image(),
            source.observation.solution->orientation, product);
  for (TableExtension& table : SolutionTables(source.observation))
    product.extensions.emplace_back(std::move(table));
  return product;
}

Product FrameProduct(const ChainContext& context, const SlitSolution& solution, const FrameInfo& info,
                     const PreparedFrame& frame, const extraction::Spectrum2d& image) {
  Product product = BeginProduct(context.recipe, solution, info, *frame.masters, frame.warnings);
  AddNumbers(product.keywords, {{"EXPTIME", info.exposure.value_or(NAN), "[s] all coadds"},
                                {"FLEXURE", frame.flexure, "[px] to the red, and taken out"}});
  AddVelocity(BarycentricCorrection(info), product);
  product.history.push_back("frame: " + info.name);
  product.inherited_cards = frame.cards;
  AddPlanes(context.backend, image, solution.orientation, product);
  return product;
}

}  // namespace nightjar::spectra
