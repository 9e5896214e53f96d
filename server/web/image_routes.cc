#include <sstream>

#include "pipeline/base/status.h"
#include "pipeline/instrument/amplifiers.h"
#include "server/insight/notes.h"
#include "server/web/describe.h"
#include "server/web/relay.h"
#include "server/web/request.h"
#include "server/web/routes.h"
#include "server/web/tiles.h"

namespace nightjar::web {
namespace {

constexpr std::int64_t kFarthestPixel = 1'000'000;

absl::StatusOr<LayerType> LayerOf(const ObservationHost& host, const HttpRequest& request) {
  const Kind* kind = host.View().kind;
  if (!kind) return absl::FailedPreconditionError("the observation has no frames to work with");
  const absl::StatusOr<LayerType> layer = kind->FindLayer(TextOf(request, "layer"));
  if (!layer.ok()) return BadInput("there is no such layer");
  return *layer;
}

// "COLUMN ROW COLUMN ROW ..."
absl::StatusOr<std::vector<TilePlace>> PlacesOf(const HttpRequest& request, int bin) {
  constexpr std::size_t kMostTiles = 32;
  const auto near = [&](std::int64_t index) { return std::abs(index) * kTileSide * bin <= kFarthestPixel; };
  std::vector<TilePlace> places;
  std::istringstream text(TextOf(request, "at"));
  for (TilePlace place; !text.eof(); places.push_back(place)) {
    if (!(text >> place.column >> place.row) || !near(place.column) || !near(place.row) ||
        places.size() == kMostTiles) {
      return BadInput("at must be the columns and rows of 1 to {} tiles", kMostTiles);
    }
  }
  return places;
}

absl::StatusOr<HttpResponse> Tiles(const Observatory& observatory, TileCache& cache,
                                   const HttpRequest& request) {
  constexpr int kCoarsestBin = 256;
  NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
  NIGHTJAR_ASSIGN_OR_RETURN(const LayerType layer, LayerOf(*host, request));
  TileSource source{
      .layer = layer.name, .holds_flags = layer.holds_flags, .frame_id = TextOf(request, "frame")};
  NIGHTJAR_ASSIGN_OR_RETURN(source.bin, NumberOf(request, "bin", 1, kCoarsestBin));
  NIGHTJAR_ASSIGN_OR_RETURN(const auto places, PlacesOf(request, source.bin));
  NIGHTJAR_ASSIGN_OR_RETURN(const std::uint64_t revision, NumberOf(request, "revision"));
  NIGHTJAR_ASSIGN_OR_RETURN(std::string bytes, cache.Get(*host, source, places, revision));
  return HttpResponse{.content_type = "application/octet-stream", .body = SharedBytes::Own(std::move(bytes))};
}

bool HoldsPixel(Rect rect, Point at) {
  return at.x >= rect.x && at.x < rect.right() && at.y >= rect.y && at.y < rect.top();
}

// Where the latest raw frame's file has a pixel of the raw layer. NaN outside.
Point InRawFile(const Engine& engine, Point pixel) {
  const StoredFrame& latest = engine.stored().back();
  const auto raw = latest.load ? latest.load() : absl::NotFoundError("it was not kept");
  if (!raw.ok()) return {NAN, NAN};
  for (const Amplifier& amplifier : (*raw)->amplifiers) {
    const Point at = ToArray(amplifier)(pixel);
    if (HoldsPixel(amplifier.data, at)) return at;
  }
  const Rect whole = UntrimmedBounds(**raw);
  return HoldsPixel(whole, pixel) ? Point{pixel.x - whole.x, pixel.y - whole.y} : Point{NAN, NAN};
}

absl::StatusOr<HttpResponse> Pixel(const Observatory& observatory, const HttpRequest& request) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
  NIGHTJAR_ASSIGN_OR_RETURN(const LayerType layer, LayerOf(*host, request));
  Rect pixel{.width = 1, .height = 1};
  NIGHTJAR_ASSIGN_OR_RETURN(pixel.x, NumberOf(request, "x", -kFarthestPixel, kFarthestPixel));
  NIGHTJAR_ASSIGN_OR_RETURN(pixel.y, NumberOf(request, "y", -kFarthestPixel, kFarthestPixel));
  Point position{static_cast<double>(pixel.x), static_cast<double>(pixel.y)};
  Point in_file{NAN, NAN};
  double value = NAN, flags = NAN;
  std::vector<double> colours;
  NIGHTJAR_RETURN_IF_ERROR(host->Run([&](Engine& engine) -> absl::Status {
    NIGHTJAR_ASSIGN_OR_RETURN(Image<float> sample, engine.Sample(layer.name, pixel, 1));
    value = sample(0, 0);
    for (const std::string_view colour : {layer_name::kRed, layer_name::kGreen, layer_name::kBlue}) {
      if (layer.name != layer_name::kStack) break;
      if (const auto own = engine.Sample(colour, pixel, 1); own.ok()) colours.push_back((*own)(0, 0));
    }
    for (const LayerType& other : engine.kind().layers) {
      if (!other.holds_flags || other.grid != layer.grid) continue;
      NIGHTJAR_ASSIGN_OR_RETURN(sample, engine.Sample(other.name, pixel, 1));
      flags = sample(0, 0);
    }
    if (layer.grid == LayerType::Grid::kStack || engine.frames().empty()) return absl::OkStatus();
    bool in_overscan = false;
    if (layer.name == "raw") {
      in_file = InRawFile(engine, position);
      in_overscan = !HoldsPixel(engine.Bounds(layer_name::kFrame), position);
    }
    const Registration& placed = engine.frames().back().registration;
    if (placed.distortion) position = (*placed.distortion)(position);
    position = in_overscan || placed.method == RegisteredBy::kNothing || !engine.ready()
                   ? Point{NAN, NAN}
                   : placed.to_stack(position);
    return absl::OkStatus();
  }));
  const std::optional<Wcs> wcs = insight::WcsOf(*host, host->View());
  const auto sky = wcs && !std::isnan(position.x) ? std::optional(wcs->ToSky(position)) : std::nullopt;
  return JsonResponse(DescribePixel(value, colours, flags, position, in_file, sky));
}

absl::StatusOr<HttpResponse> Thumbnail(const Observatory& observatory, const HttpRequest& request) {
  constexpr int kSide = 128;
  NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
  NIGHTJAR_ASSIGN_OR_RETURN(const ProductFile picture, host->Preview(kSide));
  return HttpResponse{.content_type = "image/png", .body = picture.bytes};
}

}  // namespace

void AddImageRoutes(Extensions& extensions) {
  const Observatory& observatory = extensions.observatory;
  const Siblings& siblings = extensions.siblings;
  const auto add = [&](const char* path, PageHandler handler) {
    extensions.routes.push_back(PageRoute("GET", path, Role::kWatch, std::move(handler)));
  };
  add("/page/tiles",
      Relayed(siblings, [&, cache = std::make_shared<TileCache>()](const HttpRequest& request) {
        return Tiles(observatory, *cache, request);
      }));
  add("/page/pixel", Relayed(siblings, std::bind_front(Pixel, std::cref(observatory))));
  add("/page/thumbnail", std::bind_front(Thumbnail, std::cref(observatory)));
}

}  // namespace nightjar::web
