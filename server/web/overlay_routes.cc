#include <algorithm>
#include <chrono>
#include <list>
#include <mutex>
#include <nlohmann/json.hpp>

#include "pipeline/base/status.h"
#include "pipeline/catalog/catalog.h"
#include "pipeline/geometry/measures.h"
#include "server/insight/notes.h"
#include "server/web/relay.h"
#include "server/web/request.h"
#include "server/web/routes.h"

namespace nightjar::web {
namespace {

constexpr std::size_t kMostOverlaid = 20'000;

struct Overlaid {
  Point position;  // in stack coordinates
  double magnitude = NAN, error = NAN;
  bool flagged = false;
};

// The brightest first. page/api.ts has the other side.
std::string OverlayJson(const std::vector<Overlaid>& objects, const std::string& band,
                        std::uint64_t revision) {
  const auto rounded = [](double value) { return std::round(1000 * value) / 1000; };
  nlohmann::json list = nlohmann::json::array();
  for (const Overlaid& object : std::span(objects).first(std::min(objects.size(), kMostOverlaid))) {
    list.push_back({rounded(object.position.x), rounded(object.position.y), rounded(object.magnitude),
                    rounded(object.error), object.flagged});
  }
  const nlohmann::json overlay = {{"objects", std::move(list)},
                                  {"whole", objects.size() <= kMostOverlaid},
                                  {"band", band},
                                  {"revision", revision}};
  return overlay.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::vector<Overlaid> CatalogWithin(const StarCatalog& catalog, const Wcs& wcs, Rect bounds, double year) {
  const SkyPosition middle = wcs.ToSky({bounds.x + bounds.width / 2.0, bounds.y + bounds.height / 2.0});
  const double radius = PixelScaleOf(wcs) * (std::hypot(bounds.width, bounds.height) / 2 + 1);
  std::vector<Overlaid> stars;
  // The cone holds more than the stack does.
  for (const CatalogStar& star : catalog.Brightest(middle, radius, 4 * kMostOverlaid)) {
    const Point at = wcs.ToPixel(PositionOf(DirectionAt(star, year)));
    if (at.x >= bounds.x - 0.5 && at.x < bounds.right() - 0.5 && at.y >= bounds.y - 0.5 &&
        at.y < bounds.top() - 0.5)
      stars.push_back({at, star.magnitude, star.magnitude_error});
  }
  return stars;
}

absl::StatusOr<HttpResponse> CatalogOverlay(const Observatory& observatory, const StarCatalog* catalog,
                                            const HttpRequest& request) {
  NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
  if (!catalog) return absl::FailedPreconditionError("the daemon has none: start it with --catalog");
  const ObservationView view = host->View();
  const std::optional<Wcs> wcs = insight::WcsOf(*host, view);
  if (!wcs) return absl::FailedPreconditionError("the stack has no sky coordinates");
  const std::vector<FrameView> first = host->Frames(0, 1);
  const double year = !first.empty() && first[0].start ? JulianYear(*first[0].start) : NAN;
  return JsonResponse(OverlayJson(CatalogWithin(*catalog, *wcs, view.live.bounds, year),
                                  catalog->bands().magnitude, view.revision));
}

// NaN where the table has no such column of numbers.
std::vector<double> NumbersOfColumn(const TableExtension& table, std::string_view name) {
  std::vector<double> numbers(table.columns.empty() ? 0 : table.columns.front().size(), NAN);
  const auto column = std::ranges::find(table.columns, name, &TableColumn::name);
  const auto copy = [&]<class Cell>(const std::vector<Cell>& cells) {
    if constexpr (std::is_arithmetic_v<Cell>) numbers.assign(cells.begin(), cells.end());
  };
  if (column != table.columns.end()) std::visit(copy, column->values);
  return numbers;
}

// `bounds` are those of the stack that has the table.
std::vector<Overlaid> SourcesIn(const TableExtension& table, Rect bounds) {
  const auto column = std::bind_front(NumbersOfColumn, std::cref(table));
  const std::vector<double> x = column("X"), y = column("Y"), flux = column("FLUX"),
                            magnitude = column("MAG"), error = column("MAG_ERROR"), flags = column("FLAGS");
  std::vector<std::pair<double, std::size_t>> order;
  for (std::size_t k = 0; k < x.size(); ++k) order.emplace_back(-std::fmax(flux[k], 0), k);
  std::ranges::sort(order);
  std::vector<Overlaid> sources;
  sources.reserve(order.size());
  for (const auto& [key, k] : order)
    sources.push_back({{x[k] + bounds.x, y[k] + bounds.y}, magnitude[k], error[k], flags[k] != 0});
  return sources;
}

absl::StatusOr<std::vector<Overlaid>> LiveSources(ObservationHost& host) {
  Product stack;
  Rect bounds;
  NIGHTJAR_RETURN_IF_ERROR(host.Run([&](Engine& engine) -> absl::Status {
    if (!engine.ready()) return absl::FailedPreconditionError("there is no live stack yet");
    NIGHTJAR_ASSIGN_OR_RETURN(stack, engine.Download());
    bounds = engine.summary().bounds;
    return absl::OkStatus();
  }));
  for (const Extension& extension : stack.extensions) {
    const auto* table = std::get_if<TableExtension>(&extension);
    if (table && table->name == "SOURCES") return SourcesIn(*table, bounds);
  }
  return absl::FailedPreconditionError("this stack has no table of sources");
}

// Measuring a stack holds its worker up, so all pages share one list, and an outdated one is given until ten
// times as long has passed as it took to make. Any thread.
class SourceOverlays {
 public:
  absl::StatusOr<HttpResponse> Get(const Observatory& observatory, const HttpRequest& request) {
    NIGHTJAR_ASSIGN_OR_RETURN(const auto host, HostOf(observatory, request));
    const std::shared_ptr<Kept> kept = KeptFor(host->id());
    const std::lock_guard making(kept->making);
    const std::uint64_t revision = host->revision();
    const auto began = std::chrono::steady_clock::now();
    if (kept->json.empty() || (kept->revision != revision && began >= kept->due)) {
      NIGHTJAR_ASSIGN_OR_RETURN(const std::vector<Overlaid> sources, LiveSources(*host));
      kept->due = began + 10 * (std::chrono::steady_clock::now() - began);
      kept->revision = revision, kept->json = OverlayJson(sources, "", revision);
    }
    return JsonResponse(kept->json);
  }

 private:
  struct Kept {
    std::string id;
    std::mutex making;  // guards the rest
    std::uint64_t revision = 0;
    std::chrono::steady_clock::time_point due;
    std::string json;
  };

  std::shared_ptr<Kept> KeptFor(const std::string& id) {
    constexpr std::size_t kMostKept = 64;
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(kept_, id, &Kept::id);
    if (found != kept_.end()) {
      kept_.splice(kept_.begin(), kept_, found);
    } else {
      kept_.emplace_front(std::make_shared<Kept>())->id = id;
      if (kept_.size() > kMostKept) kept_.pop_back();
    }
    return kept_.front();
  }

  std::mutex mutex_;
  std::list<std::shared_ptr<Kept>> kept_;  // the last asked for is first
};

}  // namespace

void AddOverlayRoutes(Extensions& extensions) {
  const auto observatory = std::cref(extensions.observatory);
  const auto add = [&](const char* path, PageHandler handler) {
    extensions.routes.push_back(
        PageRoute("GET", path, Role::kWatch, Relayed(extensions.siblings, std::move(handler))));
  };
  add("/page/catalog", std::bind_front(CatalogOverlay, observatory, extensions.catalog));
  add("/page/sources",
      std::bind_front(&SourceOverlays::Get, std::make_shared<SourceOverlays>(), observatory));
}

}  // namespace nightjar::web
