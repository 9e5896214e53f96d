// Measures a fixed list of stars in frame after frame, on the frames' own pixels.
#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/curves/photometry.h"
#include "pipeline/curves/request.h"
#include "pipeline/stacking/stack.h"

namespace nightjar::curves {

// It keeps nothing on the device between calls, so any one thread at a time may read or destroy it.
class Tracker {
 public:
  explicit Tracker(Request request) : request_(std::move(request)) {}

  // Chooses the stars in `stack`, and forgets all frames. `frames` are those that there are so far.
  void Begin(const Stack& stack, const StackSummary& summary, std::span<const FrameResult> frames);
  // For frames that cannot be measured again: chooses anew if the request has changed or the stack has grown,
  // and keeps what it has of each star. A new star is absent from the earlier frames.
  void KeepUp(const Stack& stack, const StackSummary& summary, std::span<const FrameResult> frames);
  // It takes effect at the next KeepUp.
  void ChangeRequest(Request request) { request_ = std::move(request), chosen_area_ = 0; }
  // `result` has the frame's place in the coordinates of that stack. Waits for the device.
  void Add(Backend& backend, const Reduction& frame, const FrameResult& result);

  const Request& request() const { return request_; }
  const Photometry& photometry() const { return photometry_; }

  // How far a live observation has been followed, for its engine to keep.
  struct Progress {
    std::uint64_t generation = 0;
    std::size_t frames = 0;
  };
  std::optional<Progress> progress;

 private:
  // Pixels: the unit of the apertures. It follows the seeing, but not so far that they take in the
  // neighbours.
  double ScaleOf(const MeasuredFrame& frame) const;
  std::vector<ApertureSums> Measure(Backend& backend, const Reduction& frame, const Registration& place,
                                    const MeasuredFrame& measured) const;

  Request request_;
  Photometry photometry_;
  std::size_t chosen_area_ = 0;  // of the stack in which the stars were chosen
  double usual_fwhm_ = NAN;
  bool knows_saturation_ = false;  // the recipe states it
};

}  // namespace nightjar::curves
