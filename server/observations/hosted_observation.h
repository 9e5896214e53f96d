#pragma once

#include <memory>
#include <mutex>

#include "server/observations/calibration_check.h"
#include "server/observations/live_engine.h"
#include "server/observations/observation_host.h"

namespace nightjar {

// Joins an observation's history to its engine, and makes its products. Any thread.
class HostedObservation final : public ObservationHost {
 public:
  HostedObservation(Context& context, ObservationRecord record);

  ObservationHistory& history() const { return *history_; }
  // Null until the first frame has said which detector and recipe it has.
  std::shared_ptr<LiveEngine> live() const;
  void Begin(const FrameRecord& first, const FrameInfo& info, const Kind& kind, const Recipe& recipe,
             std::shared_ptr<Calibrations> calibrations);
  // Drops the products that watchers have stopped asking for.
  void ForgetStaleProducts();

  const std::string& id() const override { return history_->id(); }
  ObservationView View() const override { return history_->View(); }
  std::uint64_t revision() const override { return history_->revision(); }
  std::vector<FrameView> Frames(std::size_t first, std::size_t most) const override {
    return history_->Frames(first, most);
  }
  std::optional<Recipe> recipe() const override { return history_->recipe(); }
  std::shared_ptr<const Alerts> AwaitAlerts() const override { return history_->alerts().Await(); }
  void NoteWatched() override;
  Notes notes() const override { return history_->notes(); }
  absl::Status SetNotes(NoteChanges changes) override { return history_->SetNotes(std::move(changes)); }
  std::shared_ptr<const TrackRecords> tracks() const override { return history_->tracks(); }
  void SetTracks(TrackRecords tracks) override { history_->SetTracks(std::move(tracks)); }

  absl::Status AwaitLiveStack(const Abandoned& abandoned) override;
  absl::Status Run(const std::function<absl::Status(Engine&)>& work) override;
  absl::Status RunJob(const std::function<std::unique_ptr<Job>(Engine&)>& make,
                      const Abandoned& abandoned) override;
  absl::Status Exclude(const std::string& frame_id, bool excluded) override;
  absl::StatusOr<FinishReport> Finish(const FinishSinks& sinks) override;

  absl::StatusOr<ProductFile> LiveProduct(const std::string& name, const Abandoned& abandoned) override;
  absl::StatusOr<ProductFile> FinishedProduct(const std::string& name) override;
  absl::StatusOr<ProductFile> ReducedFrame(const std::string& frame_id, const Abandoned& abandoned) override;
  absl::StatusOr<ProductFile> LatestReducedFrame(bool science_only) override;
  absl::StatusOr<ProductFile> SubmittedFrame(const std::string& frame_id) override;
  absl::StatusOr<ProductFile> Preview(int side, const Abandoned& abandoned) override;

 private:
  // The last product of one kind, so that many watchers cost one download and one encoding.
  class SharedProduct {
   public:
    absl::StatusOr<ProductFile> Get(std::uint64_t not_before, std::uint64_t variant,
                                    const std::function<absl::StatusOr<ProductFile>()>& make);
    void ForgetIfStale();

   private:
    std::mutex mutex_;
    std::optional<ProductFile> file_;
    std::uint64_t variant_ = 0;
    Clock::time_point made_;
  };

  // What finishing depends on, beside the frames and their exclusions.
  struct Inputs {
    std::uint64_t notes = 0, calibrations = 0;  // revisions
    bool operator==(const Inputs&) const = default;
  };

  // A finishing that had every frame and master, so that another would only repeat it. A restart forgets it,
  // since a new version or catalogue may give other products.
  struct Repeatable {
    Inputs inputs;
    std::vector<std::uint64_t> checksums;  // of its products
  };

  struct Computed {
    Finished finished;
    ObservationHistory::Mark mark;
    CalibrationCheck calibration;
    std::optional<Inputs> inputs;  // absent unless it is repeatable
    std::uint64_t notes_checksum = 0;
  };

  absl::StatusOr<std::shared_ptr<LiveEngine>> BegunEngine() const;
  // Runs a job on the worker, with `attend` and `ready` as in Worker::Run.
  absl::Status Drive(const std::function<std::unique_ptr<Job>(Engine&)>& make,
                     const std::function<absl::Status()>& attend, std::function<bool()> ready = {});
  // Runs `work` once the live products are fit to be shown, or refinement can do no more to make them so.
  absl::Status WhenReady(const std::function<absl::Status(Engine&)>& work, const Abandoned& abandoned);
  Inputs PresentInputs() const;
  // The stored products, if finishing would only repeat them and they are undamaged.
  std::optional<std::vector<ProductFile>> ProductsThatStand();
  absl::StatusOr<FinishReport> SendStored(std::span<const ProductFile> files, const FinishSinks& sinks) const;
  absl::StatusOr<Computed> Compute(const FinishSinks& sinks, bool* sent_any);
  absl::StatusOr<FinishReport> KeepProducts(Computed computed, const FinishSinks& sinks);
  // Moves the earlier products to set-aside/ if they are irreplaceable, and otherwise deletes them.
  absl::StatusOr<FinishReport> Commit(const Computed& computed, FinishRecord finish);
  absl::StatusOr<ProductFile> MakePreview(int side, const Abandoned& abandoned);
  ProductFile Stamped(const std::string& suffix) const;
  ProductFile FrameToEncode(ProductFile stamp, const std::string& frame_id, Product product) const;
  // "M31_R.fits" for the main product, and "M31_R_sources.fits" for another.
  ProductFile Labelled(ProductFile file, std::string_view name, std::string_view collection, bool main) const;

  Context& context_;
  const std::shared_ptr<ObservationHistory> history_;
  mutable std::mutex mutex_;
  std::shared_ptr<LiveEngine> engine_;
  Budget one_finishing_{1};
  std::optional<Repeatable> repeatable_;                     // for the holder of that
  std::map<std::string_view, SharedProduct> live_products_;  // one for each of the kind's, from Begin on
  SharedProduct latest_frame_, latest_science_, preview_;
};

// Cancelled once `abandoned` says so.
absl::Status CheckWanted(const Abandoned& abandoned);

}  // namespace nightjar
