// Computes a stack from raw frames alone:
//
//   1. reduce and register every frame;
//   2. make the deep model, and improve it while a large object is still growing in it;
//   3. reduce every frame again with the model's mask, reject what differs from it, and drizzle.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "pipeline/engine/coroutine_job.h"
#include "pipeline/imaging/sweep.h"
#include "pipeline/stacking/consistency.h"
#include "pipeline/stacking/stack.h"

namespace nightjar {

class Finisher {
 public:
  struct Options {
    // Short slices and little memory, for work beside a live stack. The stack is the same.
    bool in_background = false;
    // Where a frame lay in the live stack, so that its coordinates hold.
    std::function<std::optional<Affine>(const std::string& id)> known_place;
    std::function<absl::Status(const FrameResult&, Product)> on_reduced_frame;
  };

  // The records need only `stored`, and `excluded` in their results.
  Finisher(ChainContext context, std::vector<SweptFrame> records, Options options);

  CoroutineJob Run();

  // The outcome, once Run has ended. The records are in order of time.
  std::vector<SweptFrame>& records() { return records_; }
  Stack& stack() { return stack_; }
  Registrar& registrar() { return registrar_; }
  const ConsistencyCheck& consistency() const { return consistency_; }
  const ChainContext& context() const { return context_; }

 private:
  void MakeNightSkyFlat();
  CoroutineJob Register();
  void AlignFrames(const std::vector<Subject>& subjects, std::vector<Placement>& placements);
  CoroutineJob MakeModel();
  double TypicalDither() const;  // pixels
  bool NeedsAnotherModel(int models, double flux_before) const;
  CoroutineJob Combine();
  absl::Status Deliver(Sweep::Reduced& reduced, std::vector<DrizzleInput>& inputs);
  double UnditheredWith(const SweptFrame& record) const;
  Sweep::Options SweepOptions();

  ChainContext context_;
  std::vector<SweptFrame> records_;
  const Options options_;
  Size size_;
  Registrar registrar_;
  Stack stack_;
  ConsistencyCheck consistency_;
  int stacked_ = 0;
  bool sky_drifts_ = false;
  std::vector<Sweep::Reduced> kept_;  // the first pass, when it is small enough to keep
  std::optional<DeepModel> model_;
};

}  // namespace nightjar
