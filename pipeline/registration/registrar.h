// Places each frame against the frames before it.
//
// Frames that match each other form a field. A frame that matches none starts a field of its own, and the
// largest field is the main one. So a first frame that is clouded, or of something else, is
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

  // Whether what it shows has placed it against another frame.
  bool IsByLight() const { return method == RegisteredBy::kStars || method == RegisteredBy::kCorrelation; }
};

// The failure of a frame that matches others, but not the main field.
inline constexpr char kOfAnotherField[] =
    "it shows another field than this stack: finishing gives that field a stack of its own";

// More than noise or cosmic rays could make, so that a frame without them is clouded.
bool ShowsStars(const StarList& catalogue);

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
  // Has the device correlate a frame that will be placed after those already foreseen, if the recipe is sure
  // to ask for that. The placement is the same without.
  void Foresee(const Plane<float>& image, double noise);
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
    std::optional<StarReference> crowd;  // all its stars, found when first needed
  };

  // What is made of a subject's pixels when first needed.
  struct Derived {
    FourierTransform fourier;
    std::optional<StarList> crowd;
    Plane<Complex> correlated_with;  // an anchor's transform
    Pending<CorrelationPeak> peaks;  // against that
  };

  struct Field {
    int id;
    int members = 1;
    std::deque<Anchor> anchors;     // the latest that served first
    Affine last;                    // placement of the latest member
    bool matched_by_light = false;  // firmly, so there is something to see

    bool HasStars() const;
  };

  std::optional<Placement> PlaceIn(Field& field, const Subject& subject, Derived& derived);
  // Relative to the anchor.
  std::optional<Placement> Against(Anchor& anchor, const Field& field, const Subject& subject,
                                   Derived& derived);
  // These two take one of the anchor's lists of stars, and one of the subject's.
  std::optional<Placement> ByLight(Anchor& anchor, const StarReference& reference, const Subject& subject,
                                   const StarList& stars, Derived& derived, const Affine& guess);
  std::optional<StarMatch> ByCorrelation(Anchor& anchor, const StarReference& reference,
                                         const Subject& subject, const StarList& stars, Derived& derived,
                                         const Affine& guess);
  void Correlate(Anchor& anchor, Derived& derived);
  std::optional<Placement> BySharpStars(Anchor& anchor, const Subject& subject, Derived& derived,
                                        const Affine& guess);
  std::optional<StarMatch> ByCrowd(Anchor& anchor, const Subject& subject, Derived& derived);
  Placement StartField(const Subject& subject);
  void Join(Field& field, const Subject& subject, const Placement& placement);
  std::string Failure(const Subject& subject) const;

  Backend* backend_;
  const Recipe* recipe_;
  std::vector<Field> fields_;  // the main one first
  int next_id_ = 0;
  std::deque<std::pair<Plane<float>, Derived>> foreseen_;  // each with its image
};

}  // namespace nightjar
