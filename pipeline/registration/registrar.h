// Places each frame against the frames before it.
//
// Frames that match each other form a field. A frame that matches none starts a field of its own, and the
// largest field is the one that is stacked. So a first frame that is clouded, or of something else, is
// simply outgrown.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "pipeline/frame/frame.h"
#include "pipeline/recipe/recipe.h"
#include "pipeline/registration/correlation.h"
#include "pipeline/registration/reference.h"
#include "pipeline/results/results.h"

namespace nightjar {

struct Placement {
  int field = -1;  // none
  RegisteredBy method = RegisteredBy::kNothing;
  StarMatch fit;            // its transform and flux ratio are relative to the field's first frame
  double noise_area = NAN;  // of the frame's own stars, as in StarList
  bool by_offsets = false;  // by a header that does not say which way is north
  std::string failure;      // why it is not in the main field
};

// What the user should know of a placement; empty for nothing.
std::string PlacementWarning(const Placement& placement);

// What registration sees of a frame. Without `image`, it cannot be correlated.
struct Subject {
  FrameInfo info;
  StarList catalogue;
  Plane<float> image;
  double noise = NAN;
};

class Registrar {
 public:
  Registrar(Backend& backend, const Recipe& recipe) : backend_(&backend), recipe_(&recipe) {}

  // A frame that is not `sound` (trailed, say) may be placed, but never serves as a reference.
  Placement Place(const Subject& subject, bool sound);
  // Another try, against the main field alone.
  Placement Retry(const Subject& subject);

  // -1 before the first frame.
  int main_field() const { return fields_.empty() ? -1 : fields_.front().id; }

 private:
  struct Anchor {
    FrameInfo info;
    StarReference stars;
    Plane<float> image;
    double noise;
    FourierTransform fourier;  // made when first needed
    StarMatch to_field;
  };

  struct Field {
    int id;
    int members = 1;
    std::deque<Anchor> anchors;     // the latest that served first
    Affine last;                    // placement of the latest member
    bool matched_by_light = false;  // firmly, so there is something to see

    bool HasStars() const;
  };

  std::optional<Placement> PlaceIn(Field& field, const Subject& subject, FourierTransform& fourier);
  // Relative to the anchor.
  std::optional<Placement> Against(Anchor& anchor, const Field& field, const Subject& subject,
                                   FourierTransform& fourier);
  std::optional<StarMatch> ByCorrelation(Anchor& anchor, const Subject& subject, FourierTransform& fourier,
                                         const Affine& guess);
  Placement StartField(const Subject& subject);
  void Join(Field& field, const Subject& subject, const Placement& placement);
  std::string Failure(const Subject& subject) const;

  Backend* backend_;
  const Recipe* recipe_;
  std::vector<Field> fields_;  // the main one first
  int next_id_ = 0;
};

}  // namespace nightjar
