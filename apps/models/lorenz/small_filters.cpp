#include "apps/models/lorenz/small_filters.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <vector>

namespace spillway::models {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// With a column for each member.
Eigen::Map<MatrixXd> columns_of(SmallEnsemble ensemble) {
  return {ensemble.values.data(), ensemble.size, ensemble.members()};
}

/// Every product goes through here, so that Eigen's are compiled once.
MatrixXd product(const MatrixXd& a, const MatrixXd& b) { return a * b; }

MatrixXd centred(const MatrixXd& columns) { return columns.colwise() - VectorXd(columns.rowwise().mean()); }

MatrixXd normal_matrix(int64_t rows, int64_t columns, RandomStream random) {
  MatrixXd drawn(rows, columns);
  for (int64_t i = 0; i < drawn.size(); ++i) drawn.data()[i] = random.normal(i);
  return drawn;
}

/// A power of a symmetric matrix, whose eigenvalues of about zero stay zero.
MatrixXd power_of(const MatrixXd& symmetric, double exponent) {
  if (!symmetric.allFinite()) return MatrixXd::Constant(symmetric.rows(), symmetric.cols(), NAN);
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solved(symmetric);
  const double least = 1e-13 * solved.eigenvalues().maxCoeff();
  MatrixXd scaled = solved.eigenvectors();
  for (int64_t i = 0; i < scaled.cols(); ++i)
    scaled.col(i) *= solved.eigenvalues()[i] > least ? std::pow(solved.eigenvalues()[i], exponent) : 0;
  return product(scaled, solved.eigenvectors().transpose());
}

/// The observations less each member.
MatrixXd departures_of(SmallEnsemble ensemble, const DirectObservations& observations) {
  MatrixXd departures(std::ssize(observations.values), ensemble.members());
  for (int64_t i = 0; i < departures.rows(); ++i)
    departures.row(i) = observations.values[i] - columns_of(ensemble).row(i * observations.stride).array();
  return departures;
}

}  // namespace

void analyse_with_perturbed_observations(SmallEnsemble ensemble, const DirectObservations& observations,
                                         double inflation, RandomStream random) {
  Eigen::Map<MatrixXd> states = columns_of(ensemble);
  const MatrixXd departures = departures_of(ensemble, observations);
  const MatrixXd observed = -centred(departures);
  MatrixXd covariance = product(observed, observed.transpose());
  covariance.diagonal().array() += static_cast<double>(ensemble.members() - 1) * observations.sd * observations.sd;
  const MatrixXd gain = product(product(centred(states), observed.transpose()), power_of(covariance, -1));
  states += product(
      gain, departures + observations.sd * centred(normal_matrix(departures.rows(), departures.cols(), random)));
  states += (inflation - 1) * centred(states);
}

/// The orthogonal factor of a normal matrix is uniformly random. Centring that matrix both ways leaves out the mean.
void rotate_anomalies(SmallEnsemble ensemble, RandomStream random) {
  Eigen::Map<MatrixXd> states = columns_of(ensemble);
  const MatrixXd drawn = centred(centred(normal_matrix(states.cols(), states.cols(), random)).transpose());
  const MatrixXd anomalies = centred(states);
  states += product(anomalies, product(drawn, power_of(product(drawn.transpose(), drawn), -0.5))) - anomalies;
}

void reweigh_particles(SmallEnsemble particles, std::span<double> log_weights, const DirectObservations& observations) {
  Eigen::Map<Eigen::ArrayXd> logs(log_weights.data(), particles.members());
  const MatrixXd departures = departures_of(particles, observations);
  for (int64_t i = 0; i < logs.size(); ++i)
    logs[i] -= departures.col(i).squaredNorm() / (2 * observations.sd * observations.sd);
  logs -= logs.maxCoeff();
  logs -= std::log(logs.exp().sum());
}

void resample_particles(SmallEnsemble particles, std::span<double> log_weights, double threshold, double jitter,
                        RandomStream random) {
  const int64_t count = particles.members();
  const auto share = 1 / static_cast<double>(count);
  const VectorXd weights = Eigen::Map<Eigen::ArrayXd>(log_weights.data(), count).exp();
  if (!(1 / weights.squaredNorm() <= threshold / share)) return;
  const MatrixXd before = columns_of(particles);
  // One particle with all the weight has no covariance, so then all count alike.
  const VectorXd counted = 1 - weights.maxCoeff() > 1e-10 ? weights : VectorXd::Constant(count, share);
  MatrixXd anomalies = before.colwise() - VectorXd(product(before, counted));
  const double unbiased = 1 - counted.squaredNorm();
  for (int64_t i = 0; i < count; ++i) anomalies.col(i) *= std::sqrt(counted[i] / unbiased);
  const double bandwidth = jitter * std::pow(share, 1 / static_cast<double>(particles.size + 4));
  const MatrixXd noise = product(power_of(product(anomalies, anomalies.transpose()), 0.5),
                                 normal_matrix(particles.size, count, random.branch(0)));

  std::vector<int64_t> parents(count);
  double reached = weights[0];
  for (int64_t i = 0, parent = 0; i < count; ++i) {
    while (reached < (static_cast<double>(i) + random.uniform(1)) * share && parent + 1 < count)
      reached += weights[++parent];
    parents[i] = parent;
  }
  for (int64_t i = 0; i < count; ++i) {
    const bool is_copy = (i > 0 && parents[i - 1] == parents[i]) || (i + 1 < count && parents[i + 1] == parents[i]);
    columns_of(particles).col(i) = before.col(parents[i]) + (is_copy ? bandwidth : 0) * noise.col(i);
  }
  std::ranges::fill(log_weights, std::log(share));
}

}  // namespace spillway::models
