#include "pipeline/registration/registrar.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/geometry/measures.h"
#include "pipeline/registration/chance.h"
#include "pipeline/registration/coincidence.h"
#include "pipeline/registration/crowds.h"
#include "pipeline/registration/headers.h"
#include "pipeline/registration/matching.h"

namespace nightjar {
namespace {

constexpr std::size_t kMostFields = 4, kMostAnchors = 12, kAnchorsWithPixels = 2;

constexpr double kPreciseShift = 0.1;  // pixels; about what a correlation peak gives

// More round sources than hits or hot pixels give.
constexpr int kManySharpStars = 20;

const StarList& WithoutHits(const StarList& catalogue) {
  return catalogue.without_hits ? *catalogue.without_hits : catalogue;
}

Size SizeOf(const FrameInfo& frame) {
  return {frame.width, frame.height};
}

Point ShiftOfCentre(const FrameInfo& frame, const Affine& transform) {
  const Point centre = CentreOf(frame), moved = transform(centre);
  return {moved.x - centre.x, moved.y - centre.y};
}

// Whether the stars, as far as they can tell, bear a correlation out.
bool StarsAgree(const StarReference& reference, const StarList& subject, const StarMatch& match) {
  if (match.confirmed >= 3 && 4 * match.confirmed >= match.overlapping) return true;
  return match.overlapping < 4 + 4 * match.confirmed && !reference.Contradicts(subject, match);
}

// A placement that does not come from the stars, with the transparency that they show.
Placement Given(RegisteredBy method, const Affine& transform, const std::optional<StarMatch>& stars) {
  Placement placement{.method = method, .fit = {transform}};
  if (stars)
    placement.fit.flux_ratio = stars->flux_ratio, placement.fit.flux_ratio_error = stars->flux_ratio_error;
  return placement;
}

// A header that puts a frame further off is wild, or of another field.
bool IsNearby(const FrameInfo& frame, const Affine& transform) {
  const Point shift = ShiftOfCentre(frame, transform);
  return std::abs(shift.x) < 2 * frame.width && std::abs(shift.y) < 2 * frame.height;
}

}  // namespace

bool ShowsStars(const StarList& catalogue) {
  const StarList& sure = WithoutHits(catalogue);
  return sure.stars.size() >= 6 || sure.CountClear() > 0 || std::ssize(catalogue.stars) >= kManySharpStars;
}

std::string PlacementWarning(const Placement& placement) {
  if (placement.by_offsets)
    return "placed by its header's offsets alone, supposing that north is up and east is left";
  if (placement.method == RegisteredBy::kHeader) return "placed by its header's WCS alone";
  if (placement.fit.matched == 1 && std::abs(std::log(placement.fit.flux_ratio)) > std::log(1.5)) {
    return "placed by one star alone, whose flux has changed: unless there was cloud, check that it is the "
           "same star";
  }
  if (!placement.fit.distorted) return "";
  return fmt::format(
      "the stars lie {:.1f} px (RMS) from where the best shift, rotation and scale put them: the distortion "
      "is not modelled, or is wrong",
      placement.fit.residual);
}

bool Registrar::Field::HasStars() const {
  return ShowsStars(anchors.front().stars.catalogue()) || matched_by_light;
}

void Registrar::Correlate(Anchor& anchor, Derived& derived) {
  if (!anchor.fourier.values) anchor.fourier = FourierTransformOf(*backend_, anchor.image, anchor.noise);
  if (derived.correlated_with.data() == anchor.fourier.values.data()) return;
  derived.peaks = StartCorrelating(*backend_, anchor.fourier, derived.fourier);
  derived.correlated_with = anchor.fourier.values;
}

void Registrar::Foresee(const Plane<float>& image, double noise) {
  if (recipe_->registration != RegistrationMethod::kCorrelation) return;
  Derived derived{FourierTransformOf(*backend_, image, noise)};
  if (!fields_.empty() && fields_.front().anchors.front().image)
    Correlate(fields_.front().anchors.front(), derived);
  foreseen_.emplace_back(image, std::move(derived));
}

std::optional<StarMatch> Registrar::ByCorrelation(Anchor& anchor, const StarReference& reference,
                                                  const Subject& subject, const StarList& stars,
                                                  Derived& derived, const Affine& guess) {
  if (!subject.image || !anchor.image) return std::nullopt;
  FourierTransform& fourier = derived.fourier;
  if (!fourier.values) fourier = FourierTransformOf(*backend_, subject.image, subject.noise);
  Correlate(anchor, derived);
  const std::optional<Point> shift =
      ShiftFrom(derived.peaks.Get(), anchor.fourier, ShiftOfCentre(subject.info, guess));
  if (!shift) return std::nullopt;
  StarMatch match = reference.Refine(stars, Affine::Shift(shift->x, shift->y));
  // Lists that have only a part of a crowd share few stars even at the true shift.
  const bool stars_tell = !stars.IsPartial() && !reference.catalogue().IsPartial();
  // The transform wraps around, so the peak can also mean a shift of over half a frame the other way.
  const double other_x = shift->x - std::copysign(fourier.bin * fourier.size.width, shift->x),
               other_y = shift->y - std::copysign(fourier.bin * fourier.size.height, shift->y);
  Point chosen = *shift;
  for (const Point alias : {Point{other_x, shift->y}, Point{shift->x, other_y}, Point{other_x, other_y}}) {
    const StarMatch other = reference.Refine(stars, Affine::Shift(alias.x, alias.y));
    if (other.confirmed > match.confirmed && (stars_tell || IsProven(reference, stars, other, {})))
      match = other, chosen = alias;
  }
  if (!IsProven(reference, stars, match, {})) {
    if (!stars_tell) match = {};
    // Correlation finds no rotation, so it would misplace a frame that is expected to be turned.
    if (std::abs(guess.radians()) > 0.01 && match.confirmed < 2) return std::nullopt;
    if (stars_tell && !StarsAgree(reference, stars, match)) return std::nullopt;
    const Coincidence met = MeasureCoincidence(backend_->Download(anchor.fourier.sources).Get(),
                                               backend_->Download(fourier.sources).Get(),
                                               static_cast<int>(std::lround(chosen.x / fourier.bin)),
                                               static_cast<int>(std::lround(chosen.y / fourier.bin)));
    const bool same_stars = match.confirmed > 0 && met.coefficient > 0.5 &&
                            AreSameFewStars(reference, stars, match.transform, false);
    if (!met.IsBeyondChance() && !same_stars) return std::nullopt;
  }
  // Stars that are better known than the peak improve on it; a galaxy's ragged centre does not.
  const double peak_error = kPreciseShift * fourier.bin;
  if (!(match.shift_error < peak_error))
    match.transform = Affine::Shift(chosen.x, chosen.y), match.shift_error = peak_error;
  return match;
}

std::optional<StarMatch> Registrar::ByCrowd(Anchor& anchor, const Subject& subject, Derived& derived) {
  const StarList &own = subject.catalogue, &theirs = anchor.stars.catalogue();
  if (std::optional<StarMatch> match = MatchCrowd(anchor.stars, own)) return match;
  const auto has_more = [](const StarList& list) {
    return list.count > std::max<std::ptrdiff_t>(std::ssize(list.stars) * 9 / 8, 60);
  };
  if (!has_more(own) || !has_more(theirs) || !subject.image || !anchor.image) return std::nullopt;
  if (!anchor.crowd) {
    anchor.crowd.emplace(
        FindAllStars(*backend_, anchor.image, theirs, anchor.info.distortion.get(), anchor.noise),
        anchor.stars.frame());
  }
  if (!derived.crowd)
    derived.crowd = FindAllStars(*backend_, subject.image, own, subject.info.distortion.get(), subject.noise);
  return MatchCrowd(*anchor.crowd, *derived.crowd);
}

std::optional<Placement> Registrar::ByLight(Anchor& anchor, const StarReference& reference,
                                            const Subject& subject, const StarList& stars, Derived& derived,
                                            const Affine& guess) {
  const RegistrationMethod method = recipe_->registration;
  std::optional<StarMatch> few;
  if (method != RegistrationMethod::kCorrelation) {
    std::optional<StarMatch> match = MatchStars(reference, stars, guess);
    if (!match) match = ByCrowd(anchor, subject, derived);
    if (match) return Placement{.method = RegisteredBy::kStars, .fit = *match};
    few = MatchFewStars(reference, stars, guess, TransformByHeader(subject.info, anchor.info));
  }
  if (method != RegistrationMethod::kStars &&
      !(few && (few->shift_error < kPreciseShift || few->matched > 1))) {
    if (const auto match = ByCorrelation(anchor, reference, subject, stars, derived, guess))
      return Placement{.method = RegisteredBy::kCorrelation, .fit = *match};
  }
  if (few) return Placement{.method = RegisteredBy::kStars, .fit = *few};
  return std::nullopt;
}

// Sharp sources that do not match may have been hits, and those that have not moved may be hot pixels. What
// the cosmic-ray step has left then decides.
std::optional<Placement> Registrar::BySharpStars(Anchor& anchor, const Subject& subject, Derived& derived,
                                                 const Affine& guess) {
  const StarList& stars = subject.catalogue;
  const std::optional<Placement> sharp = ByLight(anchor, anchor.stars, subject, stars, derived, guess);
  const Point centre = CentreOf(subject.info);
  if (sharp && Distance(sharp->fit.transform(centre), centre) > 0.5) return sharp;
  const StarReference rest(WithoutHits(anchor.stars.catalogue()), anchor.stars.frame());
  const std::optional<Placement> other = ByLight(anchor, rest, subject, WithoutHits(stars), derived, guess);
  if (!sharp || !other) return sharp ? sharp : other;
  const bool moved = Distance(other->fit.transform(centre), centre) > 1.5;
  // What is left of true stars is ragged, and can match amiss.
  return moved && WithoutHits(stars).fwhm > 2 * stars.fwhm && sharp->fit.matched < kManySharpStars ? other
                                                                                                   : sharp;
}

std::optional<Placement> Registrar::Against(Anchor& anchor, const Field& field, const Subject& subject,
                                            Derived& derived) {
  const RegistrationMethod method = recipe_->registration;
  const StarList& stars = subject.catalogue;
  if (method == RegistrationMethod::kOff) {
    const StarMatch match = anchor.stars.Refine(stars, {});
    return Given(RegisteredBy::kOff, {},
                 2 * match.confirmed > match.overlapping ? std::optional(match) : std::nullopt);
  }
  const std::optional<Affine> header = TransformByHeader(subject.info, anchor.info);
  const bool has_wcs = header && subject.info.wcs && anchor.info.wcs;
  const Affine last = anchor.to_field.transform.Inverse().After(field.last);
  if (method == RegistrationMethod::kHeader) {
    if (!header || !IsNearby(subject.info, *header)) return std::nullopt;
    return Given(RegisteredBy::kHeader, *header, MatchStars(anchor.stars, stars, *header));
  }

  // Offsets say nothing of rotation.
  const Affine guess = has_wcs ? *header : last;
  const bool sharp = stars.without_hits || anchor.stars.catalogue().without_hits;
  if (auto placement = sharp ? BySharpStars(anchor, subject, derived, guess)
                             : ByLight(anchor, anchor.stars, subject, stars, derived, guess))
    return placement;

  // Where one frame has stars and the other shows none of them, the header would stack clouds. A pointing
  // alone is too coarse, and is often the target's whatever the dither.
  const bool exact = has_wcs || (header && subject.info.dither && anchor.info.dither);
  if (method != RegistrationMethod::kAuto || !exact || field.HasStars() || ShowsStars(stars) ||
      !IsNearby(subject.info, *header))
    return std::nullopt;
  return Given(RegisteredBy::kHeader, *header, std::nullopt);
}

std::optional<Placement> Registrar::PlaceIn(Field& field, const Subject& subject, Derived& derived) {
  for (auto anchor = field.anchors.begin(); anchor != field.anchors.end(); ++anchor) {
    std::optional<Placement> placement = Against(*anchor, field, subject, derived);
    if (!placement) continue;
    placement->field = field.id;
    placement->noise_area = subject.catalogue.noise_area;
    placement->by_offsets =
        placement->method == RegisteredBy::kHeader && !(subject.info.wcs && anchor->info.wcs);
    placement->fit.transform = anchor->to_field.transform.After(placement->fit.transform);
    placement->fit.flux_ratio *= anchor->to_field.flux_ratio;
    std::rotate(field.anchors.begin(), anchor, anchor + 1);
    return placement;
  }
  return std::nullopt;
}

// The reference moves to a frame that is much deeper or sharper, or that has drifted far from it.
void Registrar::Join(Field& field, const Subject& subject, const Placement& placement) {
  ++field.members;
  field.last = placement.fit.transform;
  field.matched_by_light |= placement.method == RegisteredBy::kCorrelation || placement.fit.confirmed >= 3;
  const Point centre = CentreOf(subject.info), own = placement.fit.transform(centre);
  const bool far = std::all_of(field.anchors.begin(), field.anchors.end(), [&](const Anchor& anchor) {
    const Point theirs = anchor.to_field.transform(centre);
    return std::hypot((own.x - theirs.x) / subject.info.width, (own.y - theirs.y) / subject.info.height) >
           0.3;
  });
  const StarList& present = field.anchors.front().stars.catalogue();
  // A frame that its header placed would pass the header's error on to all that follow.
  const bool better =
      placement.fit.matched > 0 && (subject.catalogue.count > 2 * present.count + 2 ||
                                    (subject.catalogue.count >= present.count &&
                                     subject.catalogue.typical_fwhm() < 0.6 * present.typical_fwhm()));
  if (!far && !better) return;
  StarMatch to_field = placement.fit;
  if (std::isnan(to_field.flux_ratio)) to_field.flux_ratio = field.anchors.front().to_field.flux_ratio;
  field.anchors.push_front(
      {subject.info, {subject.catalogue, SizeOf(subject.info)}, subject.image, subject.noise, {}, to_field});
  if (field.anchors.size() > kMostAnchors) field.anchors.pop_back();
  for (std::size_t k = kAnchorsWithPixels; k < field.anchors.size(); ++k)
    field.anchors[k].image = {}, field.anchors[k].fourier = {}, field.anchors[k].crowd.reset();
}

Placement Registrar::StartField(const Subject& subject) {
  StarReference stars(subject.catalogue, SizeOf(subject.info));
  // Against itself, which tells how well its stars could measure a transparency.
  const double flux_ratio_error = stars.Refine(subject.catalogue, {}).flux_ratio_error;
  const StarMatch fit{
      .shift_error = 0, .rotation_error = 0, .flux_ratio = 1, .flux_ratio_error = flux_ratio_error};
  if (fields_.size() == kMostFields) fields_.pop_back();
  Field& field = fields_.emplace_back(Field{next_id_++});
  field.anchors.push_back({subject.info, std::move(stars), subject.image, subject.noise, {}, fit});
  const bool off = recipe_->registration == RegistrationMethod::kOff;
  return {field.id, off ? RegisteredBy::kOff : RegisteredBy::kReference, fit, subject.catalogue.noise_area};
}

std::string Registrar::Failure(const Subject& subject) const {
  if (recipe_->registration == RegistrationMethod::kHeader) {
    if (!fields_.empty() && TransformByHeader(subject.info, fields_.front().anchors.front().info))
      return "cannot be registered: its header puts it far from the other frames";
    return "cannot be registered: its header or the reference's has neither a WCS nor offsets with a pixel "
           "scale";
  }
  if (!fields_.empty() && ShowsStars(fields_.front().anchors.front().stars.catalogue()) &&
      !ShowsStars(subject.catalogue))
    return "cannot be registered: the field's stars are gone, as under cloud";
  if (subject.catalogue.stars.empty()) {
    return "cannot be registered: no stars are seen (for frames that have none, set registration.method to "
           "off)";
  }
  return fmt::format("cannot be registered: its {} stars do not match those of the other frames",
                     subject.catalogue.count);
}

Placement Registrar::Place(const Subject& subject, bool sound) {
  Derived derived;
  if (!foreseen_.empty()) {
    if (foreseen_.front().first.data() == subject.image.data()) derived = std::move(foreseen_.front().second);
    foreseen_.pop_front();
  }
  std::optional<Placement> placement;
  for (Field& field : fields_) {
    placement = PlaceIn(field, subject, derived);
    if (placement && sound) Join(field, subject, *placement);
    if (placement) break;
  }
  if (!placement && sound) placement = StartField(subject);
  std::stable_sort(fields_.begin(), fields_.end(), [](const Field& a, const Field& b) {
    return std::pair(a.HasStars(), a.members) > std::pair(b.HasStars(), b.members);
  });
  if (!placement) placement.emplace();
  if (placement->field != main_field() || placement->field < 0)
    placement->failure = placement->IsByLight() ? kOfAnotherField : Failure(subject);
  return *placement;
}

Placement Registrar::Retry(const Subject& subject) {
  Derived none;
  const std::optional<Placement> placement =
      fields_.empty() ? std::nullopt : PlaceIn(fields_.front(), subject, none);
  return placement.value_or(Placement{.failure = Failure(subject)});
}

}  // namespace nightjar
