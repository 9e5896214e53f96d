// The library's API: all that a program needs to reduce frames in its own process. docs/library.md has an
// example. What is named here keeps working from release to release. Anything else that these headers
// declare is internal, and so are their paths.
#pragma once

// Errors are absl::Status: BadInput, NIGHTJAR_RETURN_IF_ERROR and NIGHTJAR_ASSIGN_OR_RETURN.
#include "pipeline/base/status.h"

// Reading a frame: ReadFile, and ReadFrames or ReadFrame, which give a RawFrame with its FrameInfo.
#include "pipeline/fits/disk.h"
#include "pipeline/instrument/reader.h"

// Choosing the options: ComposeRecipe and ResolveRecipe, which gives a Recipe.
#include "pipeline/recipe/layers.h"

// Opening a device: MakeCpuDevice.
#include "pipeline/backend/device.h"

// Making masters from calibration frames: CalibrationLibrary, which takes each as a StoredFrame.
#include "pipeline/calibration/library.h"

// Stacking images: Observation, with FrameResult, StackSummary, FinishOptions, FinishedStack and Job.
#include "pipeline/imaging/observation.h"

// Any kind of observation: BuiltInKinds, KindThatTakes and KindNamed give a Kind, which makes an Engine.
#include "pipeline/engine/engine.h"
#include "pipeline/engine/kind.h"
#include "pipeline/kinds/kinds.h"

// Writing a Product: WriteProduct and EncodeProduct.
#include "pipeline/products/writer.h"

// Measuring a star, in nightjar::photometry: Cutout, FindPeak, Centroid, MeasureFlux and MeasureProfile.
#include "pipeline/photometry/star.h"
