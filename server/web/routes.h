// The page's routes. Those under /page/ are private between the daemon and the page that it serves.
#pragma once

#include <memory>

#include "server/core/extension.h"
#include "server/insight/service.h"

namespace nightjar::web {

class Bulletin;

// /page/tiles, /page/pixel and /page/thumbnail
void AddImageRoutes(Extensions& extensions);

// /page/catalog and /page/sources, which give places in a stack and their magnitudes
void AddOverlayRoutes(Extensions& extensions);

// /page/plane, the focal plane with the siblings' detectors, and /page/detectors, which the siblings ask
void AddPlaneRoutes(Extensions& extensions, const std::shared_ptr<Bulletin>& bulletin);

// /page/balance, of a colour stack, and /page/filters, a picture of one field's stacks in several filters
void AddColourRoutes(Extensions& extensions);

// /page/insight/CALL takes and gives the messages of nightjar.v1.Insight as JSON.
void AddInsightRoutes(Extensions& extensions, const std::shared_ptr<insight::Insight>& service);

// /page/observations and /page/nights, to search by; /download/night; and /page/delete
void AddArchiveRoutes(Extensions& extensions, const std::shared_ptr<Bulletin>& bulletin);

// The rest of /download/
void AddDownloadRoutes(Extensions& extensions);
void AddLogRoute(Extensions& extensions);

}  // namespace nightjar::web
