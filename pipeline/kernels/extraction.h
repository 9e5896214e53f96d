// The formulas that take a calibrated frame to spectra.
#pragma once

#include "pipeline/kernels/extraction_cells.h"
#include "pipeline/kernels/extraction_objects.h"
#include "pipeline/kernels/extraction_rays.h"
#include "pipeline/kernels/extraction_search.h"
#include "pipeline/kernels/extraction_sky_removal.h"
#include "pipeline/kernels/extraction_sky_slopes.h"
#include "pipeline/kernels/extraction_sky_spline.h"
#include "pipeline/kernels/extraction_stack.h"

namespace nightjar {

using ExtractionOperations =
    Operations<extraction::LocateCells, extraction::GatherCells, extraction::SumSkySpline,
               extraction::SumBands, extraction::SolveSkySpline, extraction::SumSkySlopes,
               extraction::FitBroadSlopes, extraction::MeasureLineErrors, extraction::FitLineSlopes,
               extraction::SubtractSlitSky, extraction::JudgeSky, extraction::FindRays, extraction::SumRows,
               extraction::FindKnots, extraction::AddCells, extraction::ResolveCells,
               extraction::DrawSpectrum2d, extraction::PlaceSpots, extraction::DrawLight,
               extraction::SampleProfiles, extraction::ExtractSamples>;

}  // namespace nightjar
