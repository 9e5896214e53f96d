// The daemon's state as the page's JSON. page/api.ts has the other side.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/web/focal_plane.h"

namespace nightjar::web {

// An object with all that the page knows of an observation, but for its frames.
std::string DescribeObservation(const ObservationHost& host, const Edition::Entry& entry);
// An object, or null for a lone detector.
std::string DescribeFocalPlane(const FocalPlane& plane);

// What the page needs to show an observation of this kind, which may be null.
std::string DescribeKind(const Kind* kind);
// An array.
std::string DescribeFrames(std::span<const FrameView> frames);

// An object with what is wrong with the daemon, and with the frames outside any observation.
std::string DescribeDaemon(const Observatory& observatory);

// An object. NaN for what is unknown.
std::string DescribePixel(double value, const std::vector<double>& colours, double flags, Point in_stack,
                          Point in_file, std::optional<SkyPosition> sky);

}  // namespace nightjar::web
