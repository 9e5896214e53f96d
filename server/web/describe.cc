#include "server/web/describe.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "pipeline/geometry/measures.h"
#include "pipeline/imaging/filter_picture.h"
#include "server/insight/notes.h"
#include "server/web/troubles.h"

namespace nightjar::web {
namespace {

// It writes NaN as null.
using Json = nlohmann::json;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json RectJson(Rect rect) {
  return rect.empty() ? Json() : Json::array({rect.x, rect.y, rect.width, rect.height});
}

// Those of the first layer on that grid.
Json BoundsOf(const ObservationView& view, LayerType::Grid grid) {
  for (std::size_t k = 0; k < view.bounds.size(); ++k) {
    if (view.kind->layers[k].grid == grid) return RectJson(view.bounds[k]);
  }
  return {};
}

// Which way north and east lie at `pixel`, as steps in the pixels that `to_stack` takes to the stack's.
Json Compass(const std::optional<Wcs>& wcs, const Affine& to_stack) {
  if (!wcs) return {};
  const Affine from_sky = wcs->to_plane.After(to_stack).Inverse();
  return {{"east", {from_sky.xx, from_sky.yx}}, {"north", {from_sky.xy, from_sky.yy}}};
}

Json PointJson(Point point) {
  return std::isnan(point.x) ? Json() : Json{{"x", point.x}, {"y", point.y}};
}

Json AffineJson(const Affine& map) {
  return {map.xx, map.xy, map.dx, map.yx, map.yy, map.dy};
}

Json SolvedJson(const std::optional<SolvedField>& field) {
  if (!field) return {};
  return {{"centre", {{"ra", field->centre.ra}, {"dec", field->centre.dec}}},
          {"angle", field->angle},
          {"mirrored", field->mirrored},
          {"stars", field->stars},
          {"residual", field->residual}};
}

std::string NameOf(const FrameView& frame) {
  return frame.path.empty() ? frame.result.id : frame.path.substr(frame.path.find_last_of('/') + 1);
}

double Seconds(absl::Time time) {
  return absl::ToDoubleSeconds(time - absl::UnixEpoch());
}

}  // namespace

std::string DescribeObservation(const ObservationHost& host, const Edition::Entry& entry) {
  const ObservationView& view = entry.view;
  const std::optional<Wcs>& wcs = entry.wcs;
  const std::size_t count = std::min(view.frames, kTroubleFrames);
  const std::vector<FrameView> latest = host.Frames(view.frames - count, count);
  const bool placed = !latest.empty() && latest.back().result.registration.method != RegisteredBy::kNothing;
  return Dump({{"id", view.id},
               {"key", ListKey(view.opened, view.id)},
               {"night", view.night},
               {"workspace", view.workspace},
               {"detector", view.detector},
               {"target", view.target},
               {"filter", view.filter},
               {"wavelength", WavelengthOfFilter(view.filter).value_or(NAN)},
               {"state", nightjar::NameOf(view.state)},
               {"began", Seconds(entry.first_frame)},
               {"updated", Seconds(view.updated)},
               {"revision", view.revision},
               {"stackRevision", view.stack_revision},
               {"frameRevision", view.frame_revision},
               {"searchRevision", view.search_revision},
               {"hasDifference", !view.BoundsOf(layer_name::kDifference).empty()},
               {"generation", view.generation},
               {"refining", view.refining},
               {"rebuilding", view.rebuilding && view.state != ObservationState::kFinished},
               {"frames", view.frames},
               {"stacked", view.stack.frames},
               {"kindName", view.kind_name},
               {"exposure", view.stack.exposure},
               {"fwhm", view.stack.fwhm},
               {"depth", view.stack.depth},
               {"depthUnit", view.kind && !view.kind->layers.empty() ? view.kind->layers[0].unit : "ADU/s"},
               {"depthMagnitude", view.stack.depth_magnitude},
               {"zeroPoint", view.zero_point},
               {"identified", !insight::ReadCalibration(host).ToNotes().empty()},
               {"solved", SolvedJson(view.stack.solved)},
               {"scale", wcs ? 3600 * PixelScaleOf(*wcs) : NAN},
               {"frameToStack", placed ? AffineJson(latest.back().result.registration.to_stack) : Json()},
               {"products", view.products},
               {"verdict", nightjar::NameOf(view.stack.verdict)},
               {"troubles", TroublesOf(view, latest)},
               {"colour", !view.BoundsOf(layer_name::kRed).empty()},
               {"stackBounds", BoundsOf(view, LayerType::Grid::kStack)},
               {"frameBounds", BoundsOf(view, LayerType::Grid::kFrame)},
               {"rawBounds", RectJson(view.BoundsOf("raw"))},
               {"stackCompass", Compass(wcs, {})},
               {"frameCompass", placed ? Compass(wcs, latest.back().result.registration.to_stack) : Json()}});
}

std::string DescribeFocalPlane(const FocalPlane& plane) {
  if (plane.parts.empty()) return Dump(nullptr);
  std::vector<std::string> parts;
  for (const auto& [entry, to_plane] : plane.parts) {
    parts.push_back(fmt::format(R"({{"id":{},"observation":{},"toPlane":{}}})", Dump(entry->view.id),
                                entry->json, Dump(AffineJson(to_plane))));
  }
  return fmt::format(R"({{"parts":[{}],"onSky":{},"unplaced":{}}})", fmt::join(parts, ","), plane.on_sky,
                     plane.unplaced);
}

std::string DescribeKind(const Kind* kind) {
  Json layers = Json::array(), plots = Json::array();
  if (!kind) return Dump({{"name", ""}, {"layers", layers}, {"plots", plots}});
  for (const LayerType& layer : kind->layers) {
    if (layer.title.empty()) continue;
    layers.push_back({{"name", layer.name},
                      {"title", layer.title},
                      {"unit", layer.unit},
                      {"ofStack", layer.grid == LayerType::Grid::kStack},
                      {"holdsFlags", layer.holds_flags},
                      {"ofSearch", layer.of_search}});
  }
  for (const Figure& figure : kind->figures) {
    const Figure::Plot& plot = figure.plot;
    if (plot.title.empty()) continue;
    const std::string title = fmt::format("{}{}{}", plot.title, figure.unit.empty() ? "" : ", ", figure.unit);
    if (plots.empty() || plots.back()["title"] != title) {
      plots.push_back({{"title", title},
                       {"decimals", plot.decimals},
                       {"span", plot.low == plot.high ? Json() : Json::array({plot.low, plot.high})}});
    }
    plots.back()["figures"].push_back(figure.name);
  }
  return Dump({{"name", kind->name}, {"layers", layers}, {"plots", plots}});
}

std::string DescribeFrames(std::span<const FrameView> frames) {
  Json list = Json::array();
  for (const FrameView& frame : frames) {
    const FrameResult& result = frame.result;
    const Point shift =
        result.registration.method == RegisteredBy::kNothing ? Point{NAN, NAN} : result.registration.shift;
    Json figures = Json::object();
    for (const Figure& figure : frame.figures()) figures[std::string(figure.name)] = figure.Of(result);
    list.push_back({{"id", result.id},
                    {"figures", std::move(figures)},
                    {"name", NameOf(frame)},
                    {"outcome", OutcomeOf(result)},
                    {"reason", result.reason},
                    {"warnings", result.warnings},
                    {"time", Seconds(frame.start.value_or(frame.received))},
                    {"fwhm", result.quality.fwhm},
                    {"transparency", result.quality.transparency},
                    {"sky", result.quality.sky_level},
                    {"ellipticity", result.quality.ellipticity},
                    {"shiftX", shift.x},
                    {"shiftY", shift.y},
                    {"latency", frame.latency.total > 0 ? frame.latency.total : NAN}});
  }
  return Dump(list);
}

std::string DescribeDaemon(const Observatory& observatory) {
  std::vector<std::string> lost;
  for (const FrameView& frame : observatory.loose().Unused())
    lost.push_back(fmt::format("{} was not used: {}", NameOf(frame), frame.result.reason));
  std::uint64_t cursor = 0;
  const std::vector<FrameView> loose = observatory.loose().After(&cursor);
  const auto calibrations = std::ranges::count_if(
      loose, [](const FrameView& frame) { return frame.result.status == FrameStatus::kCalibration; });
  return Dump({{"problems", observatory.Problems()}, {"lostFrames", lost}, {"calibrations", calibrations}});
}

std::string DescribePixel(double value, const std::vector<double>& colours, double flags, Point in_stack,
                          Point in_file, std::optional<SkyPosition> sky) {
  return Dump({{"value", value},
               {"colours", colours.empty() ? Json() : Json(colours)},
               {"flags", flags},
               {"position", PointJson(in_stack)},
               {"inFile", PointJson(in_file)},
               {"sky", sky ? Json{{"ra", sky->ra}, {"dec", sky->dec}} : Json()}});
}

}  // namespace nightjar::web
