// An imaging observation, for a program that wants one stack and no other kind. Each call is Engine's, where
// it is described.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/engine/engine.h"
#include "pipeline/imaging/layers.h"

namespace nightjar {

struct FinishedStack {
  Product product;  // empty when no frame could be stacked
  StackSummary summary;
  std::vector<FrameResult> frames;  // by start time and then id
};

struct FinishOptions {
  // When set, gets each reduced frame, rejected ones too. An error ends the job.
  std::function<absl::Status(const FrameResult&, Product)> on_reduced_frame;
  std::function<void(FinishedStack)> on_stack;
};

class Observation {
 public:
  using Refinement = Engine::Refinement;

  Observation(Device& device, CalibrationLibrary& library, Recipe recipe);

  absl::StatusOr<FrameResult> Add(StoredFrame frame, const std::shared_ptr<const RawFrame>& raw) {
    return engine_->Add(std::move(frame), *raw);
  }
  void Enlist(StoredFrame frame) { engine_->Enlist(std::move(frame)); }
  absl::Status Exclude(const std::string& id, bool excluded) { return engine_->Exclude(id, excluded); }
  Refinement refinement() const { return engine_->refinement(); }
  absl::Status Refine() { return engine_->Refine(); }
  std::unique_ptr<Job> Finish(FinishOptions options);
  void Release() { engine_->Release(); }

  std::uint64_t revision() const { return engine_->revision(); }
  std::uint64_t generation() const { return engine_->generation(); }
  StackSummary summary() const { return engine_->summary(); }
  const std::vector<FrameResult>& frames() const { return engine_->frames(); }
  const Recipe& recipe() const { return engine_->recipe(); }

  absl::StatusOr<Product> DownloadStack() { return engine_->Download(); }
  absl::StatusOr<Product> DownloadLatestFrame() { return engine_->DownloadLatestFrame(); }
  Rect Bounds(Layer layer) const { return engine_->Bounds(NameOf(layer)); }
  absl::StatusOr<Image<float>> Sample(Layer layer, Rect region, int bin) {
    return engine_->Sample(NameOf(layer), region, bin);
  }
  std::unique_ptr<Job> VisitFrames(std::size_t first, FrameVisitor visitor) {
    return engine_->VisitFrames(first, std::move(visitor));
  }

  // For notes and places.
  Engine& engine() { return *engine_; }

 private:
  const std::unique_ptr<Engine> engine_;
};

}  // namespace nightjar
