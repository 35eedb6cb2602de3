// Filters for states that are small enough for their covariance to be held. They run on the host.
#pragma once

#include <span>

#include "engine/core/random.h"

namespace spillway::models {

/// A row of `size` variables for each member.
struct SmallEnsemble {
  std::span<double> values;
  int64_t size;

  int64_t members() const { return std::ssize(values) / size; }
};

/// Of every `stride`th variable, from the first on.
struct DirectObservations {
  std::span<const double> values;
  int64_t stride;
  double sd;
};

/// The ensemble Kalman filter with perturbed observations, whose perturbations have a mean of zero.
void analyse_with_perturbed_observations(SmallEnsemble ensemble, const DirectObservations& observations,
                                         double inflation, RandomStream random);

/// Turns the anomalies by an orthogonal matrix that keeps their mean, and is otherwise uniformly random.
void rotate_anomalies(SmallEnsemble ensemble, RandomStream random);

/// Takes the logarithms of the particles' weights on to those after the observations, whose exponentials sum to 1.
void reweigh_particles(SmallEnsemble particles, std::span<double> log_weights, const DirectObservations& observations);

/// Resamples systematically if the effective number of particles is at most `threshold` times their number. Every copy
/// of a particle that has several then gets noise, of `jitter` times the usual bandwidth.
void resample_particles(SmallEnsemble particles, std::span<double> log_weights, double threshold, double jitter,
                        RandomStream random);

}  // namespace spillway::models
