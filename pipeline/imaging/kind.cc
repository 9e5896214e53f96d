#include "pipeline/imaging/kind.h"

#include "pipeline/imaging/further_fields.h"
#include "pipeline/imaging/imaging_engine.h"
#include "pipeline/imaging/light_curves.h"
#include "pipeline/photometry/field_calibration.h"
#include "pipeline/results/zero_point.h"

namespace nightjar {
namespace {

double IfPlaced(const FrameResult& frame, double value) {
  return frame.registration.method == RegisteredBy::kNothing ? NAN : value;
}

double DepthMagnitudeOf(const FrameResult& frame) {
  const auto depth = frame.figures.find("frame_depth");
  return depth == frame.figures.end()
             ? NAN
             : photometry::MagnitudeOf(depth->second, FrameZeroPoint(frame).magnitude);
}

std::vector<Figure> ImagingFigures() {
  using Frame = const FrameResult&;
  constexpr Figure::Plot kDrift = {"Drift x, y", 1, -1, 1}, kCoordinate = {.decimals = 7};
  return {
      {"fwhm",
       "px",
       "The seeing: the stars' full width at half maximum.",
       {"Seeing"},
       [](Frame frame) { return frame.quality.fwhm; }},
      {"transparency",
       "",
       "The stars' flux, where 1 is that in the clearest frames.",
       {"Transparency", 2, 0.5, 1},
       [](Frame frame) { return frame.quality.transparency; }},
      {"sky",
       "ADU/s",
       "The sky's level in one pixel, before it is subtracted.",
       {"Sky"},
       [](Frame frame) { return frame.quality.sky_level; }},
      {"noise",
       "ADU/s",
       "The scatter of one pixel of empty sky.",
       {},
       [](Frame frame) { return frame.quality.sky_noise; }},
      {"stars",
       "",
       "How many stars were detected.",
       {},
       [](Frame frame) {
         return std::isnan(frame.quality.sky_noise) ? NAN : 1.0 * frame.quality.star_count;
       }},
      {"ellipticity",
       "",
       "1 - b/a of the stars, which trailing raises.",
       {"Ellipticity", 2, 0, 0.2},
       [](Frame frame) { return frame.quality.ellipticity; }},
      {"shift_x", "px", "How far in x the frame's centre moves to lie on the first frame.", kDrift,
       [](Frame frame) { return IfPlaced(frame, frame.registration.shift.x); }},
      {"shift_y", "px", "How far in y the frame's centre moves to lie on the first frame.", kDrift,
       [](Frame frame) { return IfPlaced(frame, frame.registration.shift.y); }},
      {"rotation",
       "deg",
       "How far the frame turns, anticlockwise, to lie on the first frame.",
       {},
       [](Frame frame) { return IfPlaced(frame, frame.registration.rotation); }},
      {"depth",
       "ADU/s",
       "The flux of a star seen at 5 sigma in the stack, once this frame was in.",
       {},
       [](Frame frame) { return frame.stack_depth; }},
      {"frame_depth", "ADU/s", "The flux of a star seen at 5 sigma in this frame alone."},
      {"zero_point",
       "mag",
       "The catalogue's magnitude of 1 ADU/s in this frame: its absolute transparency.",
       {"Zero point", 3}},
      {"zero_point_error", "mag", "Its standard error.", {.decimals = 4}},
      {"zero_point_stars", "", "How many of the catalogue's stars it rests on."},
      {"colour_term", "", "What a magnitude of colour adds to that zero point.", {.decimals = 3}},
      {"colour_term_error", "", "Its standard error.", {.decimals = 3}},
      {"median_colour", "mag", "The colour at which the zero point holds."},
      {"frame_depth_magnitude",
       "mag",
       "The magnitude of frame_depth, by the frame's zero point.",
       {},
       DepthMagnitudeOf},
      {"solved_ra", "deg", "The right ascension (ICRS) of the frame's centre, by the star catalogue.",
       kCoordinate},
      {"solved_dec", "deg", "Its declination.", kCoordinate},
      {"offset_east", "arcsec", "How far east the solved centre lies of the header's pointing."},
      {"offset_north", "arcsec", "How far north it lies."},
  };
}

// In the order of Layer, and then those of the search.
std::vector<LayerType> ImagingLayers() {
  using enum LayerType::Grid;
  return {{layer_name::kStack, "Live stack", "ADU/s", kStack},
          {layer_name::kVariance, "", "(ADU/s)²", kStack},
          {layer_name::kWeight, "Weight", "(ADU/s)⁻²", kStack},
          {layer_name::kFlags, "Stack flags", "", kStack, true},
          {layer_name::kFrame, "Latest frame", "ADU/s", kFrame},
          {layer_name::kFrameFlags, "Frame flags", "", kFrame, true},
          {"raw", "Raw frame", "ADU", kFrame},
          {"sky", "Sky", "ADU/s", kFrame},
          {layer_name::kRed, "", "ADU/s", kStack},
          {layer_name::kGreen, "", "ADU/s", kStack},
          {layer_name::kBlue, "", "ADU/s", kStack},
          {.name = layer_name::kDifference, .title = "Difference", .unit = "ADU/s", .of_search = true},
          {.name = layer_name::kTemplate, .title = "Template", .unit = "ADU/s", .of_search = true},
          {.name = layer_name::kScore, .title = "Score", .unit = "sigma", .of_search = true}};
}

}  // namespace

const Kind& ImagingKind() {
  static const Kind kind = {.name = "imaging",
                            .takes = [](const FrameInfo& frame) { return !frame.is_spectrum(); },
                            .make_engine = [](EngineSetup setup) -> std::unique_ptr<Engine> {
                              return std::make_unique<ImagingEngine>(std::move(setup));
                            },
                            .products = {{"stack", "stacks"}, LightCurveType()},
                            .figures = ImagingFigures(),
                            .layers = ImagingLayers(),
                            .further_products = WithLightCurveTypes(FurtherStackTypes())};
  return kind;
}

}  // namespace nightjar
