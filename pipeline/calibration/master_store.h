#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <typeindex>

#include "pipeline/calibration/calibration_set.h"
#include "pipeline/calibration/matching.h"
#include "pipeline/calibration/shading.h"

namespace nightjar {

// A flat that takes the place of the one that the headers choose.
struct FittedFlat {
  const CalibrationGroup* chosen = nullptr;  // by the headers; null for frames that have none
  std::optional<absl::Time> from;            // the start of the first frame that it serves
  std::shared_ptr<const Master> master;      // null where the headers are right again
};

// The inside of a CalibrationLibrary. Masters are made when first needed, and only the latest few stay on
// the device.
class MasterStore {
 public:
  explicit MasterStore(Backend& backend) : backend_(backend) {}

  Backend& backend() const { return backend_; }
  const CalibrationGroups& groups() const { return groups_; }
  // Grows with every frame added.
  std::uint64_t revision() const { return revision_; }
  // Of its frames. What was made before one may differ from what is made after.
  std::uint64_t failed_reads() const { return *failed_reads_; }

  CalibrationGroup& Add(StoredFrame frame, const Recipe& recipe, bool preferred);

  std::shared_ptr<const Master> MasterOf(const CalibrationGroup* group, const Recipe& recipe);
  // With `own_flat`, that takes the place of the library's.
  std::shared_ptr<const CalibrationSet> SetFor(const FrameInfo& frame, const Recipe& recipe,
                                               const std::shared_ptr<const Master>& own_flat = nullptr);
  // A flat from dithered science frames.
  std::shared_ptr<const Master> NightSkyFlat(std::span<const StoredFrame> frames, const Recipe& recipe);

  // The same, but the last of `fitted` that serves the frame comes before either flat.
  std::shared_ptr<const CalibrationSet> SetWith(const FrameInfo& frame, const Recipe& recipe,
                                                const std::shared_ptr<const Master>& own_flat,
                                                std::span<const FittedFlat> fitted);
  // `part` is a copy of one of `groups`, with only some of its frames.
  std::shared_ptr<const Master> MasterOfPart(const CalibrationGroup& part, const Recipe& recipe);
  // Of a flat or a science frame without its bias and dark. Empty for one that cannot be read.
  Shading ShadingOf(const StoredFrame& frame, const Recipe& recipe);

  // Differs whenever the frames behind the frame's calibration do. Needs no work on the device.
  std::string Signature(const FrameInfo& frame, const Recipe& recipe) const;

  // The one T of this library, in which a kind keeps what its observations share.
  template <class T>
  T& Shared() {
    std::shared_ptr<void>& kept = shared_[typeid(T)];
    if (!kept) kept = std::make_shared<T>();
    return *static_cast<T*>(kept.get());
  }

  // Groups that gained frames since their master was last made.
  std::vector<const CalibrationGroup*>& outdated() { return outdated_; }

 private:
  struct CachedMaster {
    std::string signature;
    Recipe recipe;
    std::shared_ptr<const Master> master;
  };

  struct CachedSet {
    std::string key;
    Recipe recipe;
    std::shared_ptr<const Master> own_flat;
    std::shared_ptr<const CalibrationSet> set;
  };

  struct CachedShading {
    std::string key;
    Recipe recipe;
    Shading shading;
  };

  struct CachedStrips {
    std::string key;
    Recipe recipe;
    std::vector<Strip> strips;
  };

  std::vector<Strip> StripsOf(const CalibrationGroup* group, const FrameInfo& frame, const Recipe& recipe);
  KnownStrips StripsFor(const CalibrationChoice& choice, const FrameInfo& frame, const Recipe& recipe);
  std::string SignatureOf(const CalibrationGroup* group, const Recipe& recipe) const;
  bool StarsMove(std::span<const StoredFrame> frames, const Recipe& recipe);
  std::shared_ptr<const Master> CachedMasterOf(const CalibrationGroup& group, const std::string& signature,
                                               const Recipe& recipe);
  Master Make(const CalibrationGroup& group, const Recipe& recipe);
  Master MakeFlat(std::string name, std::span<const StoredFrame> frames, MasterKind kind,
                  const Recipe& recipe);
  absl::StatusOr<LoadedCalibration> Load(const StoredFrame& frame, const Recipe& recipe,
                                         std::vector<std::string>* flat_warnings);
  std::shared_ptr<const CalibrationSet> SetFrom(const CalibrationChoice& choice, const FrameInfo& frame,
                                                const Recipe& recipe,
                                                const std::shared_ptr<const Master>& own_flat);

  Backend& backend_;
  CalibrationGroups groups_;
  std::uint64_t revision_ = 0;
  std::shared_ptr<std::atomic<std::uint64_t>> failed_reads_ =
      std::make_shared<std::atomic<std::uint64_t>>();  // on any thread
  std::vector<const CalibrationGroup*> outdated_;
  // Of whole groups, by id and the options that their choices depend on. Every science frame asks for them.
  mutable std::map<std::tuple<int, double, FlatSource>, std::string> signatures_;
  std::list<CachedMaster> masters_;  // the latest used first
  std::list<CachedSet> sets_;
  std::list<CachedShading> shadings_;
  std::list<CachedStrips> strips_;
  std::map<std::type_index, std::shared_ptr<void>> shared_;
};

}  // namespace nightjar
