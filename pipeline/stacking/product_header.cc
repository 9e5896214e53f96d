#include "pipeline/stacking/product_header.h"

#include "pipeline/frame/names.h"
#include "pipeline/results/zero_point.h"
#include "pipeline/steps/colour.h"

namespace nightjar {
namespace {

// A mosaic stays one, and an RGB frame gives cubes.
Product DownloadPixels(Backend& backend, const Reduction& frame) {
  if (frame.channels.empty()) return DownloadPlanes(backend, frame.planes, {});
  Product joined = DownloadPlanes(backend, JoinChannels(backend, frame), {});
  if (!frame.info.rgb) return joined;
  Product product = DownloadPlanes(backend, frame.planes, {});
  product.colours = {joined.science, joined.variance, joined.flags};
  return product;
}

}  // namespace

void AddNumbers(std::vector<Keyword>& keywords, std::initializer_list<Number> numbers) {
  for (const Number& number : numbers) {
    if (std::isfinite(number.value)) keywords.push_back({number.name, number.value, number.comment});
  }
}

std::vector<Keyword> CommonKeywords(const Recipe& recipe, const FrameInfo& frame,
                                    const std::vector<Keyword>& masters) {
  std::vector<Keyword> keywords;
  for (const auto& [name, text] : {std::pair("OBJECT", &frame.target),
                                   {"FILTER", &frame.filter},
                                   {"TELESCOP", &frame.telescope},
                                   {"INSTRUME", &frame.instrument},
                                   {"DETECTOR", &frame.detector},
                                   {"RECIPE", &recipe.name}}) {
    if (!text->empty()) keywords.push_back({name, text == &frame.target ? SpellGreek(*text) : *text, ""});
  }
  if (!frame.unit.empty()) {
    keywords.push_back({"BUNIT", frame.unit, "from the frames' own unit"});
  } else if (!(frame.exposure > 0)) {
    keywords.push_back({"BUNIT", std::string("adu"), "the exposure is unknown"});
  }
  keywords.insert(keywords.end(), masters.begin(), masters.end());
  AddNumbers(keywords, {{"MAGZERO", recipe.zero_point > 0 ? recipe.zero_point : NAN, "[mag] of 1 ADU/s"}});
  return keywords;
}

std::vector<std::string> History(const Recipe& recipe, const std::vector<std::string>& masters,
                                 const std::vector<std::string>& warnings) {
  std::vector<std::string> history;
  for (const std::string& warning : warnings) history.push_back("warning: " + warning);
  for (const std::string& line : RecipeLines(recipe)) history.push_back("recipe: " + line);
  history.insert(history.end(), masters.begin(), masters.end());
  return history;
}

double SaturationOf(const Recipe& recipe, const Reduction& frame) {
  return frame.detector.saturation / frame.detector.exposure -
         (recipe.sky_method == SkyMethod::kOff ? 0 : frame.level.mean);
}

Product DownloadPlanes(Backend& backend, const FramePlanes& planes, const Plane<float>& weight) {
  const StepScope step(backend, Step::kDownload);
  Pending<float> science = backend.Download(planes.science), variance = backend.Download(planes.variance);
  Pending<Flags> flags = backend.Download(planes.flags);
  Pending<float> weights = weight ? backend.Download(weight) : Pending<float>();
  return {science.Get(), variance.Get(), flags.Get(), weights.Get()};
}

Product DownloadFrame(Backend& backend, const Recipe& recipe, const Reduction& frame,
                      const FrameResult& result) {
  Product product = DownloadPixels(backend, frame);
  const Quality& quality = result.quality;
  const DetectorModel& detector = frame.detector;
  const bool placed = result.registration.method != RegisteredBy::kNothing;
  product.keywords = CommonKeywords(recipe, frame.info, frame.masters->keywords);
  product.keywords.push_back(
      {"REGISTER", std::string(NameOf(result.registration.method)), "how the frame was placed"});
  product.keywords.push_back({"NSTARS", std::int64_t{quality.star_count}, "stars seen"});
  AddNumbers(
      product.keywords,
      {{"EXPTIME", frame.info.exposure.value_or(NAN), "[s] all coadds"},
       {"GAIN", detector.knows_gain ? detector.exposure / detector.shot_variance : NAN,
        "[e/(ADU/s)] effective"},
       {"SATURATE", SaturationOf(recipe, frame), "[ADU/s] for a flat of 1"},
       {"SKYLEVEL", quality.sky_level, "[ADU/s] before subtraction"},
       {"SKYNOISE", quality.sky_noise, "[ADU/s] in one pixel"},
       {"FWHM", quality.fwhm, "[px]"},
       {"ELLIPTIC", quality.ellipticity, "1 - b/a"},
       {"TRANSPAR", quality.transparency, "relative to the clearest frames"},
       {"XSHIFT", placed ? result.registration.shift.x : NAN, "[px] onto the stack's first frame"},
       {"YSHIFT", placed ? result.registration.shift.y : NAN, "[px] onto the stack's first frame"},
       {"ALIGNRMS", result.registration.residual, "[px] of the matched stars"},
       {"ROTATION", placed ? result.registration.rotation : NAN, "[deg] onto the stack's first frame"}});
  if (recipe.zero_point == 0) SetZeroPointKeywords(FrameZeroPoint(result), product);
  if (FormOf(frame.info) == ColourForm::kMosaic) {
    product.Set({"BAYERPAT", frame.info.bayer_pattern, "of the first pixels as they are stored here"});
    product.Set({"XBAYROFF", std::int64_t{0}, ""});
    product.Set({"YBAYROFF", std::int64_t{0}, ""});
  }
  product.history = History(recipe, frame.masters->history, result.warnings);
  product.history.push_back("frame: " + frame.info.name);
  if (!result.reason.empty()) product.history.push_back("left out of the stack: " + result.reason);
  product.inherited_cards = frame.cards;
  product.wcs = frame.info.wcs;
  product.distortion = frame.info.distortion;
  return product;
}

}  // namespace nightjar
