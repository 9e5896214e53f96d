# Every header that release 0.1.0 (commit 8276127) installed under pipeline/. A row is never removed.
#
#   released(PATH ...)
#     NOW       where its declarations are today, if not just at PATH
#     MEMBERS   TODAY=RELEASED, for each public member that has been renamed in the first of those headers
#     INCLUDED  what the released header included, since a program may rely on that; it never changes
#     NAMES     C++ that gives the released names, in namespace nightjar

released(backend/backend.h INCLUDED <functional> <memory> <span> <utility> backend/device.h
  backend/operation.h backend/step.h)
released(backend/block_pool.h INCLUDED <cstddef> <functional> <map> <memory> <mutex>)
released(backend/device.h INCLUDED <cstddef> <memory> <span> <string> base/image.h)
released(backend/errors.h INCLUDED <new> <stdexcept> <absl/status/status.h>)
released(backend/gpu_reading.h INCLUDED <optional> <string>)
released(backend/operation.h INCLUDED <variant> kernels/arithmetic.h kernels/calibrate.h kernels/combine.h
  kernels/correlation.h kernels/deep.h kernels/drizzle.h kernels/sky.h kernels/statistics.h)
released(backend/step.h NOW results/step.h INCLUDED <array>)

released(base/host_device.h)
released(base/image.h INCLUDED <cstddef> <cstring> <memory> <span> <vector>)
released(base/status.h INCLUDED <fmt/core.h> <string> <string_view> <utility> <absl/status/status.h>
  <absl/status/statusor.h>)

released(calibration/calibration_set.h INCLUDED <memory> calibration/master.h products/product.h)
released(calibration/library.h INCLUDED <memory> <string> <vector> backend/device.h engine/results.h
  frame/frame.h products/product.h recipe/recipe.h)
released(calibration/master.h INCLUDED <functional> <string> <vector> steps/detector.h steps/levels.h)
released(calibration/master_store.h INCLUDED <cstdint> <list> <memory> <string>
  calibration/calibration_set.h calibration/matching.h)
released(calibration/matching.h INCLUDED <deque> <string> <vector> frame/frame.h recipe/recipe.h)

released(combine/combine.h INCLUDED <span> <vector> backend/device.h combine/options.h frame/frame.h)
released(combine/options.h NOW kernels/combine_options.h)
released(combine/planes.h INCLUDED <span> backend/backend.h)
released(combine/scaled_clip.h INCLUDED <span> base/image.h kernels/combine.h)

released(cpu/loops-inl.h INCLUDED <hwy/highway.h> <algorithm> <cstring> cpu/loops.h)
released(cpu/loops.h INCLUDED <functional> backend/operation.h)

released(engine/finisher.h NOW imaging/finisher.h MEMBERS context=workshop consistency=misfits INCLUDED
  <functional> <optional> <vector> engine/slices.h engine/sweep.h stacking/misfits.h stacking/stack.h)
released(engine/live_stack.h NOW imaging/live_stack.h MEMBERS context=workshop INCLUDED <deque> <optional>
  sky/neighbours.h stacking/misfits.h stacking/stack.h)
released(engine/observation.h NOW imaging/observation.h engine/job.h INCLUDED <cstdint> <functional>
  <memory> <string> <vector> backend/device.h calibration/library.h engine/results.h frame/frame.h
  products/product.h recipe/recipe.h)
released(engine/results.h NOW results/results.h INCLUDED <array> <cmath> <memory> <optional> <string>
  <string_view> <vector> backend/step.h base/image.h geometry/wcs.h)
released(engine/slices.h NOW engine/coroutine_job.h INCLUDED <coroutine> <exception> <utility> <variant>
  backend/errors.h engine/observation.h
  NAMES [[
using Slices = CoroutineJob;
]])
released(engine/sweep.h NOW imaging/pass.h imaging/chain.h imaging/sweep.h MEMBERS alignment=seat
  INCLUDED <map> <vector> sky/neighbours.h stacking/deep_model.h stacking/layout.h)
released(engine/views.h NOW imaging/views.h INCLUDED engine/observation.h stacking/accumulator.h
  steps/calibrate.h)

released(fits/bytes.h NOW base/bytes.h INCLUDED <bit> <cstdint> <cstring> <memory> <span> <string_view>
  base/image.h)
released(fits/card.h INCLUDED <string> <string_view> fits/header.h)
released(fits/disk.h INCLUDED <filesystem> <span> <string> <string_view> <absl/status/statusor.h>
  base/image.h)
released(fits/file.h INCLUDED <string> <vector> <absl/status/statusor.h> fits/header.h fits/limits.h
  frame/frame.h)
released(fits/gzip.h INCLUDED <functional> <optional> <absl/status/statusor.h> base/image.h)
released(fits/header.h INCLUDED <cstdint> <optional> <span> <string> <string_view> <vector> base/image.h)
released(fits/limits.h INCLUDED <cstddef>)
released(fits/text.h INCLUDED <optional> <string> <string_view> <vector>)
released(fits/tiles/bit_reader.h INCLUDED <algorithm> <bit> <cstdint> <span> fits/bytes.h)
released(fits/tiles/codecs.h INCLUDED <cstddef> <cstdint> <span>)
released(fits/tiles/table.h INCLUDED <optional> <string> <vector> fits/file.h)
released(fits/tiles/tiled_image.h INCLUDED fits/file.h)

released(frame/flags.h INCLUDED <cstdint>)
released(frame/frame.h INCLUDED <cstdint> <functional> <memory> <optional> <string> <vector>
  <absl/status/statusor.h> <absl/time/time.h> base/image.h frame/pixel_type.h geometry/wcs.h)
released(frame/names.h INCLUDED <optional> <string> <string_view> frame/frame.h)
released(frame/pixel_type.h)
released(frame/pixels.h INCLUDED <optional> frame/frame.h)
released(frame/stored_type.h INCLUDED <cstdint> frame/pixel_type.h)

released(geometry/measures.h INCLUDED <cmath> <numbers> geometry/transform.h)
released(geometry/transform.h INCLUDED <cmath> base/host_device.h)
released(geometry/wcs.h INCLUDED <string> geometry/transform.h)

released(instrument/amplifiers.h INCLUDED <span> frame/frame.h instrument/fields.h)
released(instrument/astrometry.h INCLUDED frame/frame.h instrument/fields.h)
released(instrument/detectors.h INCLUDED <functional> <string> <vector> fits/file.h instrument/fields.h)
released(instrument/fields.def)
released(instrument/fields.h INCLUDED <array> <optional> <string> <string_view> <vector> fits/header.h
  NAMES [[
using Field = HeaderField;
]])
released(instrument/float_masters.h INCLUDED frame/frame.h instrument/fields.h)
released(instrument/frame_type.h INCLUDED frame/frame.h instrument/fields.h)
released(instrument/grouping.h INCLUDED <optional> <string> frame/frame.h recipe/recipe.h)
released(instrument/header_wcs.h INCLUDED <memory> <optional> <absl/status/statusor.h> fits/header.h
  geometry/wcs.h)
released(instrument/plane_corrections.h INCLUDED <functional> <string> <absl/status/statusor.h>
  fits/header.h geometry/transform.h)
released(instrument/polynomial_fit.h NOW geometry/polynomial_fit.h INCLUDED <functional> geometry/transform.h)
released(instrument/profile.h INCLUDED <memory> <string> <string_view> <vector> <absl/status/statusor.h>)
released(instrument/profile_rules.h INCLUDED <memory> <optional> <string> <vector> frame/frame.h
  instrument/fields.h instrument/values/section.h)
released(instrument/reader.h INCLUDED <functional> <memory> <optional> <string> <string_view> <vector>
  <absl/status/statusor.h> fits/file.h frame/frame.h instrument/profile.h)
released(instrument/settings.h INCLUDED <absl/status/status.h> frame/frame.h instrument/fields.h)
released(instrument/sole_image.h INCLUDED <optional> fits/file.h)
released(instrument/starting_profile.h INCLUDED <string> <string_view> fits/file.h)
released(instrument/timing.h INCLUDED frame/frame.h instrument/fields.h)
released(instrument/values/angle.h NOW fits/values/angle.h INCLUDED <optional> <string_view>)
released(instrument/values/section.h NOW fits/values/section.h INCLUDED <optional> <string_view>
  base/image.h)
released(instrument/values/time.h NOW fits/values/time.h INCLUDED <optional> <string_view>
  <absl/time/time.h>)
released(instrument/words.h INCLUDED <string> <string_view> frame/frame.h)

released(kernels/arithmetic.h INCLUDED base/image.h kernels/kernel.h)
released(kernels/calibrate.h INCLUDED base/image.h kernels/readers.h)
released(kernels/combine.h INCLUDED combine/options.h kernels/sorting.h)
released(kernels/correlation.h INCLUDED kernels/sorting.h kernels/stars.h)
released(kernels/cosmic_rays.h INCLUDED kernels/sorting.h)
released(kernels/deep.h INCLUDED geometry/transform.h kernels/cosmic_rays.h)
released(kernels/drizzle.h INCLUDED <type_traits> base/image.h geometry/transform.h kernels/drops.h)
released(kernels/drops.h INCLUDED kernels/kernel.h)
released(kernels/kernel.h INCLUDED <cfloat> <cmath> <cstddef> <cstdint> <limits> base/host_device.h
  frame/flags.h)
released(kernels/readers.h INCLUDED frame/pixel_type.h kernels/kernel.h)
released(kernels/sky.h INCLUDED kernels/sorting.h)
released(kernels/sorting.h INCLUDED <utility> kernels/kernel.h)
released(kernels/stars.h INCLUDED kernels/kernel.h)
released(kernels/statistics.h INCLUDED base/image.h kernels/kernel.h)

released(products/checksum.h INCLUDED <cstdint> <span> <string>)
released(products/header_builder.h INCLUDED <set> <string> <vector> fits/header.h products/product.h)
released(products/preview.h INCLUDED <cstdint> <optional> <string> <absl/status/statusor.h> base/image.h)
released(products/product.h INCLUDED <cstdint> <optional> <string> <variant> <vector> base/image.h
  frame/flags.h geometry/wcs.h)
released(products/vectorised.h NOW base/vectorised.h)
released(products/wcs_keywords.h INCLUDED <vector> products/product.h)
released(products/writer.h INCLUDED <filesystem> <string> <vector> <absl/status/status.h> fits/disk.h
  frame/frame.h products/product.h)

released(recipe/distortion.h INCLUDED <memory> <string_view> <absl/status/statusor.h> geometry/transform.h
  recipe/recipe.h)
released(recipe/layer.h INCLUDED <filesystem> <optional> recipe/toml.h)
released(recipe/layers.h INCLUDED <string> <string_view> <vector> <absl/status/statusor.h> frame/frame.h
  recipe/recipe.h)
released(recipe/options.def)
released(recipe/options.h INCLUDED <functional> <string> <string_view> <vector> recipe/recipe.h
  recipe/toml.h)
released(recipe/recipe.h INCLUDED <string> <vector>)
released(recipe/reference.h INCLUDED <string>)
released(recipe/toml.h INCLUDED <string> <string_view> <vector> <absl/status/statusor.h>)

released(registration/catalogue.h NOW sources/star_list.h INCLUDED <vector> backend/backend.h
  NAMES [[
using Catalogue = StarList;
inline StarList MakeCatalogue(const Image<MeasuredStar>& measured, const Distortion* distortion, double noise,
                              double shot_variance, double threshold) {
  return MakeStarList(measured, distortion, noise, shot_variance, threshold);
}
]])
released(registration/correlation.h INCLUDED <optional> backend/backend.h
  NAMES [[
using Spectrum = FourierTransform;
inline FourierTransform SpectrumOf(Backend& backend, In<float> image, double noise) {
  return FourierTransformOf(backend, image, noise);
}
]])
released(registration/headers.h INCLUDED <optional> frame/frame.h)
released(registration/matching.h INCLUDED <optional> registration/reference.h)
released(registration/reference.h INCLUDED <vector> registration/catalogue.h)
released(registration/registrar.h INCLUDED <deque> <string> <vector> engine/results.h
  registration/correlation.h registration/reference.h steps/reduction.h)

released(sky/drift.h INCLUDED steps/reduction.h)
released(sky/mesh.h INCLUDED <vector> backend/backend.h steps/fitting.h)
released(sky/neighbours.h NOW sky/neighbours.h registration/dither.h INCLUDED <algorithm> <map>
  steps/calibrate.h)
released(sky/objects.h INCLUDED backend/backend.h recipe/recipe.h)
released(sky/regions.h INCLUDED <cstdint> <vector> base/image.h)
released(sky/subtract.h INCLUDED steps/reduction.h)

released(stacking/accumulator.h INCLUDED <span> recipe/recipe.h steps/detector.h)
released(stacking/deep_model.h INCLUDED <vector> sky/objects.h stacking/accumulator.h steps/reduction.h)
released(stacking/layout.h INCLUDED <optional> <span> <string> registration/registrar.h
  NAMES [[
using Seat = Alignment;
using SeatedFrame = AlignedFrame;
]])
released(stacking/misfits.h NOW stacking/consistency.h INCLUDED <deque> <string> engine/results.h
  frame/frame.h
  NAMES [[
using Misfits = ConsistencyCheck;
]])
released(stacking/outliers.h INCLUDED steps/reduction.h)
released(stacking/product_header.h INCLUDED <initializer_list> engine/results.h steps/reduction.h)
released(stacking/stack.h INCLUDED <string> <vector> stacking/accumulator.h stacking/layout.h)

released(steps/calibrate.h INCLUDED calibration/master_store.h steps/reduction.h
  NAMES [[
using Workshop = ChainContext;
]])
released(steps/chain.h NOW imaging/chain.h INCLUDED steps/calibrate.h)
released(steps/cosmic_rays.h INCLUDED steps/reduction.h)
released(steps/detector.h NOW detector/detector.h INCLUDED <optional> <string> <vector>
  <absl/status/statusor.h> recipe/recipe.h steps/pedestal.h steps/reader.h)
released(steps/fitting.h NOW statistics/fitting.h INCLUDED <span> <vector>)
released(steps/levels.h NOW statistics/levels.h INCLUDED <vector> backend/backend.h)
released(steps/pedestal.h NOW detector/pedestal.h INCLUDED <functional> <string> <vector> frame/frame.h
  recipe/recipe.h)
released(steps/reader.h NOW detector/reader.h INCLUDED <span> <variant> backend/backend.h frame/frame.h)
released(steps/reduction.h NOW steps/reduction.h registration/dither.h INCLUDED <memory> <optional> <string>
  <vector> calibration/calibration_set.h registration/catalogue.h steps/detector.h steps/levels.h)
